//! What a tape has recorded: its steps, the gradient nodes that they connect, and the histories that they need.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::lineage::{Mark, Subject};
use super::log::Log;
use super::scope::{Scope, Site};
use super::values::{History, Id, Saving, Undo};
use crate::error::Error;
use crate::field::Intervals;
use crate::field::{Buffer, Excerpt, Form, Identity};
use crate::launch::{Abilities, Program, Visits};

/// The index of a gradient. Fields with the same values share a node. One that is written keeps its node unless
/// it is shared, because the adjoint of a write updates the gradient in place.
#[derive(Clone)]
pub(super) struct Node(Arc<usize>);

impl Node {
    pub fn index(&self) -> usize {
        *self.0
    }
}

pub(super) enum Step {
    Launch(Launch),
    /// The new node `to` has the values of the part of `from` that starts at `offset`.
    Copy {
        from: usize,
        offset: usize,
        to: usize,
    },
    /// The part of `to` that starts at `offset`, which was just cleared, takes the values of `from`.
    Insert {
        from: usize,
        offset: usize,
        to: usize,
    },
    /// The floats that start within these bytes of these cells become constants.
    Clear {
        node: usize,
        parts: Vec<(Range<usize>, Range<usize>)>,
    },
    /// Values are written in a way that cannot be run again.
    Overwrite,
    /// Only with a memory limit: sets values when the steps are run again.
    Put {
        history: Id,
        content: Content,
    },
}

pub(super) enum Content {
    Cells(Box<Excerpt>),
    /// The excerpt's one cell, everywhere.
    Uniform(Box<Excerpt>),
    CopyOf(Id),
}

pub(super) struct Launch {
    pub program: Box<dyn Program>,
    pub abilities: &'static Abilities,
    pub site: Site,
    /// Whether tangents went along.
    pub dual: bool,
    /// Without this, it is recorded only to be run again.
    pub active: bool,
    pub slots: Box<[Slot]>,
    pub visits: Visits,
}

pub(super) struct Slot {
    pub subject: Subject,
    pub writable: bool,
    /// Whether it had its node before the launch.
    pub active: bool,
    pub node: Option<usize>,
    /// `None` if nothing is needed of them.
    pub values: Option<Id>,
    pub tangents: Option<Id>,
}

pub(super) struct Root {
    pub mark: Arc<Mark>,
    /// Held here so that it is shared, and no write changes it.
    pub node: Node,
}

/// When a history was used.
pub(super) struct Life {
    pub steps: Range<usize>,
    /// Whether its first step is a `Put` of all its cells.
    pub is_reproducible: bool,
    /// Cells that were overwritten since the last `Put`.
    unknown: Intervals,
}

#[derive(Default)]
struct Limit {
    bytes: usize,
    /// What the `Put` steps hold.
    fixed: usize,
    /// The size of the histories that began since the last look for those that have ended.
    unswept: usize,
}

pub(super) struct Journal {
    scope: Arc<Scope>,
    pub steps: Vec<Step>,
    pub nodes: Vec<Form>,
    /// By the address of the mark.
    pub roots: BTreeMap<usize, Root>,
    pub histories: Vec<History>,
    pub lives: Vec<Life>,
    pub log: Log,
    /// The histories that a field may still have the storage of.
    live: BTreeMap<Identity, Id>,
    limit: Option<Limit>,
}

impl Journal {
    pub fn new(scope: Arc<Scope>, limit: Option<usize>) -> Self {
        Journal {
            scope,
            steps: Vec::new(),
            nodes: Vec::new(),
            roots: BTreeMap::new(),
            histories: Vec::new(),
            lives: Vec::new(),
            log: Log::new(),
            live: BTreeMap::new(),
            limit: limit.map(|bytes| Limit { bytes, ..Limit::default() }),
        }
    }

    pub fn limit(&self) -> Option<usize> {
        self.limit.as_ref().map(|limit| limit.bytes)
    }

    pub fn has_tangents(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Launch(launch) if launch.dual && launch.active))
    }

    /// The bytes of values that only the tape holds.
    pub fn saved_bytes(&self) -> usize {
        let cells = self.histories.iter().filter_map(|history| history.cells.as_ref());
        let left: usize = cells.filter(|cells| cells.holders() == 1).map(Buffer::bytes).sum();
        left + self.logged_bytes()
    }

    pub fn logged_bytes(&self) -> usize {
        self.log.bytes + self.limit.as_ref().map_or(0, |limit| limit.fixed)
    }

    /// Appends a step that used these histories and made these saves.
    pub fn push(&mut self, step: Step, used: impl IntoIterator<Item = Id>, undos: Vec<Undo>) {
        self.log.push(self.steps.len(), undos);
        self.steps.push(step);
        for history in used {
            self.lives[history].steps.end = self.steps.len();
        }
        self.fit();
    }

    fn fit(&mut self) {
        let Some(limit) = &self.limit else { return };
        if !self.log.fit(limit.bytes.saturating_sub(limit.fixed), &births(&self.lives))
            || limit.fixed > limit.bytes
        {
            self.scope.fail(Error::MemoryLimit { limit: limit.bytes, reached: self.logged_bytes() });
        }
    }

    /// Moves storage that its field has left into the log, where it counts. No field may be bound meanwhile.
    pub fn sweep(&mut self, always: bool) {
        let Some(limit) = self.limit.as_mut().filter(|limit| always || limit.unswept > limit.bytes / 32)
        else {
            return;
        };
        limit.unswept = 0;
        self.live.retain(|_, &mut id| {
            let (history, steps) = (&mut self.histories[id], &self.lives[id].steps);
            let is_held = history.cells.as_ref().is_some_and(|cells| cells.holders() > 1);
            if !is_held && let Some(undo) = history.end(id).filter(|_| !steps.is_empty()) {
                self.log.amend(steps.end - 1, undo, &births(&self.lives));
            }
            is_held
        });
        self.fit();
    }
}

pub(super) fn births(lives: &[Life]) -> impl Fn(Id) -> Option<usize> {
    |history| lives[history].is_reproducible.then_some(lives[history].steps.start)
}

/// Gradient nodes.
impl Journal {
    pub fn new_node(&mut self, form: Form) -> Node {
        self.nodes.push(form);
        Node(Arc::new(self.nodes.len() - 1))
    }

    pub fn has_met(&self, mark: &Arc<Mark>) -> bool {
        self.roots.contains_key(&Arc::as_ptr(mark).addr())
    }

    /// The node of a marked field's values from when the tape first met the mark. They may then have had one.
    pub fn root(&mut self, mark: &Arc<Mark>, form: Form, from: Option<&Node>) -> Node {
        if let Some(root) = self.roots.get(&Arc::as_ptr(mark).addr()) {
            return root.node.clone();
        }
        let node = match from {
            Some(from) => self.copy_node(from, 0, form),
            None => self.new_node(form),
        };
        self.roots.insert(Arc::as_ptr(mark).addr(), Root { mark: mark.clone(), node: node.clone() });
        node
    }

    /// A new node for the part of `from` that starts at `offset`.
    pub fn copy_node(&mut self, from: &Node, offset: usize, form: Form) -> Node {
        let to = self.new_node(form);
        self.push(Step::Copy { from: from.index(), offset, to: to.index() }, [], Vec::new());
        to
    }

    /// The node for a field that is about to be written.
    pub fn own_node(&mut self, node: Node) -> Node {
        if Arc::strong_count(&node.0) == 1 {
            node
        } else {
            self.copy_node(&node, 0, self.nodes[node.index()])
        }
    }

    pub fn clear_node(&mut self, node: Node, parts: Vec<(Range<usize>, Range<usize>)>) -> Node {
        let node = self.own_node(node);
        self.push(Step::Clear { node: node.index(), parts }, [], Vec::new());
        node
    }
}

/// Histories.
impl Journal {
    pub fn find(&self, cells: &Buffer) -> Option<Id> {
        self.live.get(&cells.identity()).copied()
    }

    pub fn follow(&mut self, cells: &Buffer) -> Id {
        self.find(cells).unwrap_or_else(|| {
            let (id, now) = (self.histories.len(), self.steps.len());
            self.histories.push(History::new(cells.form(), Some(cells.clone())));
            self.lives.push(Life { steps: now..now, is_reproducible: false, unknown: Intervals::default() });
            self.live.insert(cells.identity(), id);
            if let Some(limit) = &mut self.limit {
                limit.unswept += cells.bytes();
            }
            id
        })
    }

    /// Lets `gate` make a storage writable as if the tape had no share of it. `before` is a share, and `gate`
    /// returns one. If `gate` also writes, `written` are the cells.
    pub fn pass_gate(
        &mut self,
        before: Buffer,
        written: Range<usize>,
        gate: &mut dyn FnMut() -> Buffer,
    ) -> Buffer {
        let known = self.find(&before);
        // The holders that are always there are the field and `before`.
        let moves = before.holders() > 2 + usize::from(known.is_some());
        if let Some(id) = known.filter(|_| !moves) {
            self.overwrite(id, written);
            self.live.remove(&before.identity());
            self.histories[id].cells = None;
            drop(before);
            let after = gate();
            self.live.insert(after.identity(), id);
            self.histories[id].cells = Some(after.clone());
            return after;
        }
        let is_copied = self.limit.is_some() && moves && written.len() < before.form().len;
        let source = is_copied.then(|| self.follow(&before));
        drop(before);
        let after = gate();
        if let Some(source) = source {
            self.catch_up(source);
            self.histories[source].keep(&Saving::default(), 0..after.form().len);
            let id = self.begin(&after, Content::CopyOf(source));
            self.lives[id].unknown.insert(written);
        } else if self.limit.is_some() && after.is_uniform() {
            self.begin(&after, uniform(&after));
        }
        after
    }

    fn begin(&mut self, cells: &Buffer, content: Content) -> Id {
        let history = self.follow(cells);
        self.lives[history].is_reproducible = true;
        self.put(history, content);
        history
    }

    /// These cells are about to be written by something that cannot be run again.
    pub fn overwrite(&mut self, history: Id, cells: Range<usize>) {
        if let Some(undo) = self.histories[history].overwrite(history, cells.clone()) {
            self.push(Step::Overwrite, [history], vec![undo]);
        }
        self.note_unknown(history, cells);
    }

    pub fn note_unknown(&mut self, history: Id, cells: Range<usize>) {
        if self.limit.is_some() {
            self.lives[history].unknown.insert(cells);
        }
    }

    /// Records the values that running the steps so far again would not give.
    pub fn catch_up(&mut self, history: Id) {
        let unknown = std::mem::take(&mut self.lives[history].unknown);
        let Some(now) = self.histories[history].cells.as_ref().filter(|_| !unknown.is_empty()) else {
            return;
        };
        let content = if unknown.covers(&(0..now.form().len)) && now.is_uniform() {
            uniform(now)
        } else {
            let mut excerpt = Excerpt::new(now.form());
            unknown.into_runs().for_each(|cells| excerpt.push(now, cells));
            Content::Cells(Box::new(excerpt))
        };
        self.put(history, content);
    }

    fn put(&mut self, history: Id, content: Content) {
        let (bytes, source) = match &content {
            Content::Cells(excerpt) | Content::Uniform(excerpt) => (excerpt.bytes(), None),
            Content::CopyOf(source) => (0, Some(*source)),
        };
        if let Some(limit) = &mut self.limit {
            limit.fixed += bytes;
        }
        self.push(Step::Put { history, content }, source.into_iter().chain([history]), Vec::new());
    }
}

fn uniform(cells: &Buffer) -> Content {
    let mut first = Excerpt::new(cells.form());
    first.push(cells, 0..1);
    Content::Uniform(Box::new(first))
}
