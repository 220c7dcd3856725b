//! A diagram as a Mermaid flowchart.

use super::labels::{Label, Look};
use super::{Diagram, FlowOutline, StageOutline};

const LONGEST_LINE: usize = 80;

impl Diagram {
    pub fn mermaid(&self) -> String {
        let mut chart = Chart { text: "flowchart LR\n".into(), depth: 1, nodes: 0 };
        for (position, stage) in self.stages.iter().chain(&self.actions).enumerate() {
            chart.stage(position, stage);
        }
        // Edges join stages rather than steps: Mermaid ignores the direction of a subgraph whose nodes link outside it.
        for (position, stage) in self.stages.iter().chain(&self.actions).enumerate() {
            if stage.goes_on {
                chart.line(&format!("stage{position} --> stage{}", position + 1));
            } else if position + 1 < self.primary {
                chart.line(&format!("stage{position} -.-> stage{}", position + 1));
            }
            for target in &stage.changes {
                chart.line(&format!("stage{position} -.->|change stage| stage{target}"));
            }
            if position >= self.primary {
                chart.line(&format!("style stage{position} stroke-dasharray: 5 4"));
            }
        }
        chart.text
    }
}

struct Chart {
    text: String,
    depth: usize,
    nodes: usize,
}

/// Where a piece of the chart is entered, and left if it can be.
struct Ends {
    first: String,
    last: Option<String>,
}

impl Chart {
    fn stage(&mut self, position: usize, stage: &StageOutline) {
        self.subgraph(&format!("stage{position}"), &stage.name, |chart| {
            let head = (!stage.notes.is_empty()).then(|| chart.shape(">", stage.notes.iter(), "]"));
            let mut tails = Vec::new();
            for lane in &stage.lanes {
                let mut last = head.clone();
                for flow in lane {
                    if let Some(ends) = chart.flow(flow) {
                        chart.edge(last.as_ref(), &ends.first, "");
                        last = ends.last;
                    }
                }
                tails.push(last);
            }
            if let Some(ending) = &stage.ending {
                let end = chart.node(ending);
                for tail in if tails.is_empty() { vec![head] } else { tails } {
                    chart.edge(tail.as_ref(), &end, "");
                }
            }
        });
    }

    fn flow(&mut self, flow: &FlowOutline) -> Option<Ends> {
        if flow.captions.is_empty() {
            return self.steps(flow);
        }
        let id = if flow.steps.is_empty() {
            self.shape("[[", flow.captions.iter(), "]]")
        } else {
            let id = self.next_id();
            self.subgraph(&id, &flow.captions.join(", "), |chart| drop(chart.steps(flow)));
            id
        };
        Some(Ends { first: id.clone(), last: Some(id) })
    }

    fn steps(&mut self, flow: &FlowOutline) -> Option<Ends> {
        let (mut ids, mut last) = (Vec::new(), None);
        let mut occasion = "";
        for step in &flow.steps {
            let id = self.node(&step.label);
            self.edge(last.as_ref(), &id, occasion);
            let mut exit = id.clone();
            if !step.inner.is_empty() {
                exit = self.shape("((", [" ".to_owned()].iter(), "))");
                for inner in &step.inner {
                    let ends = self.flow(inner);
                    self.edge(Some(&id), ends.as_ref().map_or(&exit, |ends| &ends.first), "");
                    self.edge(ends.and_then(|ends| ends.last).as_ref(), &exit, "");
                }
            }
            occasion = match step.label.look {
                Look::Decision => "no",
                Look::Exit => "otherwise",
                _ => "",
            };
            last = step.falls_through.then_some(exit);
            ids.push(id);
        }
        for (step, id) in flow.steps.iter().zip(&ids) {
            if let Some((target, occasion)) = step.jump {
                self.edge(Some(id), &ids[target], occasion);
            }
        }
        ids.into_iter().next().map(|first| Ends { first, last })
    }

    fn node(&mut self, label: &Label) -> String {
        let (open, close) = match label.look {
            Look::Plain => ("[", "]"),
            Look::Task => ("(", ")"),
            Look::Wait => ("[/", "/]"),
            Look::Call | Look::Group => ("[[", "]]"),
            Look::Decision => ("{{", "}}"),
            Look::Exit => ("([", "])"),
        };
        self.shape(open, label.guard.iter().chain([&label.title]).chain(&label.notes), close)
    }

    fn shape<'a>(&mut self, open: &str, lines: impl Iterator<Item = &'a String>, close: &str) -> String {
        let id = self.next_id();
        let text = lines.map(|line| escape(line)).collect::<Vec<_>>().join("<br>");
        self.line(&format!("{id}{open}\"{text}\"{close}"));
        id
    }

    fn subgraph(&mut self, id: &str, title: &str, content: impl FnOnce(&mut Self)) {
        self.line(&format!("subgraph {id} [\"{}\"]", escape(title)));
        self.depth += 1;
        self.line("direction TB");
        content(self);
        self.depth -= 1;
        self.line("end");
    }

    fn edge(&mut self, from: Option<&String>, to: &str, occasion: &str) {
        match (from, occasion) {
            (None, _) => {}
            (Some(from), "") => self.line(&format!("{from} --> {to}")),
            (Some(from), _) => self.line(&format!("{from} -->|{occasion}| {to}")),
        }
    }

    fn next_id(&mut self) -> String {
        self.nodes += 1;
        format!("n{}", self.nodes)
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }
}

/// Whatever Mermaid could read as syntax, Markdown or HTML becomes a numeric entity.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars().take(LONGEST_LINE) {
        match c {
            _ if c.is_whitespace() || c.is_control() => escaped.push(' '),
            _ if c.is_alphanumeric() || ".,-/'?=()_".contains(c) => escaped.push(c),
            _ => escaped += &format!("#{};", u32::from(c)),
        }
    }
    if text.chars().count() > LONGEST_LINE {
        escaped += "...";
    }
    // Mermaid takes any line with "direction TB" in it, even between quotes, for that statement.
    escaped.replace("direction ", "direction#32;")
}
