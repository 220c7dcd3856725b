//! A diagram as SVG: stages from left to right, steps from top to bottom, alternate stages and case actions in rows below.

use super::block::{Block, escape};
use super::labels::{Label, Look};
use super::{Diagram, FlowOutline, Highlight, StageOutline, StepOutline};

const TEXT_WIDTH: usize = 176;
const PADDING: usize = 8;
const STEP_GAP: usize = 20;
const STAGE_GAP: usize = 32;
/// Between a flow's steps and its innermost jump, which leaves room for the jump's word; and between jumps.
const GUTTER: usize = 30;
const JUMP_GAP: usize = 8;

impl Diagram {
    /// A complete SVG document, which can also be put inside an HTML page.
    pub fn svg(&self, highlight: &Highlight) -> String {
        let (primary, alternate) = self.stages.split_at(self.primary);
        let mut page = Block::default();
        let mut arrow = None;
        for stage in primary {
            let x = page.width + arrow.map_or(0, |_| STAGE_GAP);
            if let Some(class) = arrow {
                page.arrow(class, &format!("M{} 20H{x}", page.width), &format!("M{x} 20l-6 -4v8z"));
            }
            page.place(&highlight.stage(stage, "stage"), x, 0);
            arrow = Some(if stage.goes_on { "edge" } else { "edge manual" });
        }
        for row in [alternate, &self.actions].into_iter().filter(|row| !row.is_empty()) {
            let row = Block::row(row.iter().map(|stage| highlight.stage(stage, "stage alternate")), STAGE_GAP);
            page.place(&row, 0, page.height + STAGE_GAP);
        }
        let Block { width, height, svg } = page.framed("page", 12, 0);
        let (title, style) = (escape(&self.title), include_str!("style.css"));
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="casework-diagram" role="img" width="{width}" height="{height}" viewBox="0 0 {width} {height}"><title>{title}</title><style>{style}</style>{svg}</svg>"#
        )
    }
}

fn notes(notes: &[String]) -> impl Iterator<Item = (&str, &String)> {
    notes.iter().map(|note| ("note", note))
}

fn text(label: &Label) -> Block {
    let guard = label.guard.iter().map(|guard| ("guard", guard));
    Block::text(guard.chain([("title", &label.title)]).chain(notes(&label.notes)), TEXT_WIDTH)
}

fn shape(content: Block, look: Look, state: &str) -> Block {
    let class = format!("step {}{state}", look.class());
    match look {
        Look::Decision => {
            let (width, height) = (content.width + 2 * PADDING, content.height + 2 * PADDING);
            let (right, middle) = (width - PADDING, height / 2);
            let outline = format!("M{PADDING} 0H{right}L{width} {middle}L{right} {height}H{PADDING}L0 {middle}z");
            let mut hexagon = Block { width, height, svg: format!(r#"<path class="{class}" d="{outline}"/>"#) };
            hexagon.place(&content, PADDING, PADDING);
            hexagon
        }
        Look::Exit => content.framed(&class, PADDING, 16),
        _ => content.framed(&class, PADDING, 5),
    }
}

impl Highlight {
    fn stage(&self, stage: &StageOutline, class: &str) -> Block {
        let lane = |flows: &Vec<FlowOutline>| {
            flows.iter().fold(Block::default(), |lane, flow| lane.above(&self.flow(flow), STEP_GAP, true))
        };
        let mut body = Block::row(stage.lanes.iter().map(lane), 12);
        if let Some(ending) = &stage.ending {
            let linked = matches!(&stage.lanes[..], [lane] if !lane.iter().any(FlowOutline::ends_with_exit));
            body = body.above(&shape(text(ending), ending.look, ""), STEP_GAP, linked);
        }
        let width = body.width.max(TEXT_WIDTH);
        let heading = Block::text([("name", &stage.name)].into_iter().chain(notes(&stage.notes)), width);
        let state = if self.stage.as_ref() == Some(&stage.name) { " current" } else { "" };
        heading.above(&body, 10, false).framed(&format!("{class}{state}"), 12, 10)
    }

    fn flow(&self, flow: &FlowOutline) -> Block {
        let steps = self.steps(flow);
        if flow.captions.is_empty() {
            return steps;
        }
        Block::text(notes(&flow.captions), steps.width.max(TEXT_WIDTH)).above(&steps, 4, false).framed("flow", 6, 7)
    }

    fn steps(&self, flow: &FlowOutline) -> Block {
        let blocks: Vec<_> = flow.steps.iter().map(|step| self.step(step)).collect();
        let widest = blocks.iter().map(|block| block.width).max().unwrap_or(0);
        let jumps = route(flow);
        // The gutter is mirrored on the left, so that the steps stay centred under whatever leads to them.
        let gutter = jumps.iter().map(|jump| GUTTER + jump.track * JUMP_GAP).max().unwrap_or(0);
        let mut column = Block::sized(widest + 2 * gutter, 0);
        let middle = column.width / 2;
        let mut ports = Vec::new();
        let mut linked = None;
        for (step, block) in flow.steps.iter().zip(&blocks) {
            let top = column.height + linked.map_or(0, |_| STEP_GAP);
            if linked == Some(true) {
                column.arrow_down(middle, column.height, top);
            }
            column.centre(block, top);
            ports.push((middle + block.width / 2, top, block.height));
            linked = Some(step.falls_through);
        }
        for Jump { from, to, track, occasion } in jumps {
            let ((from_x, from_top, from_height), (to_x, to_top, _)) = (ports[from], ports[to]);
            let (from_y, to_y) = (from_top + from_height / 2 + if from == to { PADDING } else { 0 }, to_top + 10);
            let x = middle + widest / 2 + GUTTER + track * JUMP_GAP;
            column.arrow("edge", &format!("M{from_x} {from_y}H{x}V{to_y}H{to_x}"), &format!("M{to_x} {to_y}l6 -4v8z"));
            column.svg +=
                &format!(r#"<text class="occasion" x="{}" y="{}">{occasion}</text>"#, from_x + 15, from_y + 12);
        }
        column
    }

    fn step(&self, step: &StepOutline) -> Block {
        let state = match (self.broken.contains(&step.at), self.current.contains(&step.at)) {
            (true, _) => " broken",
            (_, true) => " current",
            _ => "",
        };
        let inner = Block::row(step.inner.iter().map(|flow| self.flow(flow)), 12);
        shape(text(&step.label).above(&inner, 6, false), step.label.look, state)
    }
}

struct Jump {
    from: usize,
    to: usize,
    /// Counted outwards from the steps.
    track: usize,
    occasion: &'static str,
}

/// Gives each jump the innermost track that is free along its whole length.
fn route(flow: &FlowOutline) -> Vec<Jump> {
    let jump =
        |(from, step): (usize, &StepOutline)| step.jump.map(|(to, occasion)| Jump { from, to, track: 0, occasion });
    let mut jumps: Vec<_> = flow.steps.iter().enumerate().filter_map(jump).collect();
    jumps.sort_by_key(|jump| jump.from.max(jump.to));
    let mut taken_until: Vec<usize> = Vec::new();
    for jump in &mut jumps {
        let free = taken_until.iter().position(|&last| last < jump.from.min(jump.to));
        jump.track = free.unwrap_or(taken_until.len());
        taken_until.resize(taken_until.len().max(jump.track + 1), 0);
        taken_until[jump.track] = jump.from.max(jump.to);
    }
    jumps
}
