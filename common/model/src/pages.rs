//! Where in the data a flow's `item` may lie, as far as the application tells.

use std::collections::BTreeSet;

use crate::{App, FlowName, FlowRef, Path, Root, Segment, Shape, SignalWait};

/// The pages that flows may have on the way to one place in the data.
struct Pages<'a> {
    place: &'a [Segment],
    /// A flow, and how many of the place's segments lead to its page. With all of them, the page is at or below the place.
    found: BTreeSet<(FlowRef, usize)>,
}

impl App {
    /// Those of the [`signal_waits`](Self::signal_waits) that may put the whole of a signal at or below a place in the
    /// data. `running` are the pages that a case's flows have now, which an earlier version may have given them.
    pub fn signal_waits_within(
        &self,
        case_type: &str,
        place: &[Segment],
        running: &[(FlowRef, Vec<Segment>)],
    ) -> Vec<&SignalWait> {
        let mut pages = Pages { place, found: BTreeSet::new() };
        pages.found = running.iter().filter_map(|(flow, page)| Some((*flow, pages.follow(0, page)?))).collect();
        while pages.spread(self) {}
        let steps = self.flows_of(Some(case_type)).flat_map(|(id, flow)| flow.steps.iter().map(move |step| (id, step)));
        let waits = steps.filter_map(|(flow, step)| Some((flow, step.shape.signal_wait()?)));
        let within = waits.filter(|(flow, (wait, _))| pages.reached(*flow, wait.into.as_ref()).contains(&place.len()));
        within.map(|(_, (_, on))| on).collect()
    }
}

impl Pages<'_> {
    /// Hands each flow's pages on to the flows that it starts. Returns whether that has found any more.
    fn spread(&mut self, app: &App) -> bool {
        let before = self.found.len();
        let pages = BTreeSet::from_iter(self.found.iter().map(|(_, length)| *length));
        for (id, flow) in app.flows_of(None) {
            // Escalation steps have the page of whichever flow their SLA is on.
            if flow.path.starts_with("slas/") {
                self.found.extend(pages.iter().map(|length| (id, *length)));
            }
            for (name, page, elements) in flow.steps.iter().flat_map(|step| starts(&step.shape)) {
                for length in self.reached(id, page) {
                    let length = (length + elements).min(self.place.len());
                    match name {
                        FlowName::Fixed(started) => _ = self.found.insert((*started, length)),
                        FlowName::Computed(_) => self.found.extend(app.named_flows.values().map(|any| (*any, length))),
                    }
                }
            }
        }
        self.found.len() > before
    }

    /// How far along the place a path of a flow may lead. With no path, it is the flow's own page.
    fn reached(&self, flow: FlowRef, path: Option<&Path>) -> Vec<usize> {
        let own = self.found.range((flow, 0)..=(flow, usize::MAX)).map(|(_, length)| *length);
        let Some(Path { root, segments }) = path else { return own.collect() };
        match root {
            Root::Data => Vec::from_iter(self.follow(0, segments)),
            Root::Item => own.filter_map(|length| self.follow(length, segments)).collect(),
            Root::Params => Vec::new(),
        }
    }

    /// `None` if the segments lead away from the place.
    fn follow(&self, from: usize, segments: &[Segment]) -> Option<usize> {
        let stays = self.place[from..].iter().zip(segments).all(|(one, other)| one == other);
        stays.then(|| (from + segments.len()).min(self.place.len()))
    }
}

/// The flows that a step starts, each with the path of its page, and 1 if the page is any element of what is there.
fn starts(shape: &Shape) -> Vec<(&FlowName, Option<&Path>, usize)> {
    match shape {
        Shape::Subflow(subflow) => vec![(&subflow.flow, subflow.page.as_ref(), 0)],
        Shape::SplitJoin(split) => {
            split.branches.iter().map(|branch| (&branch.flow, branch.page.as_ref(), 0)).collect()
        }
        Shape::SplitForEach(split) => vec![(&split.branch.flow, Some(&split.over), 1)],
        _ => Vec::new(),
    }
}
