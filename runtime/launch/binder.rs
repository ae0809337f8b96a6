//! The way from a host call into a kernel or a `#[func]`.

use std::any::Any;
use std::panic::Location;
use std::ptr::NonNull;

use super::args::Fields;
use super::profile::{self, Launch};
use super::program::{Abilities, Program, Run};
use super::saved::{self, Arguments, Stages, Variant};
use super::task::{Task, report_faults};
use super::width::Backend;
use crate::autodiff::Session;
use crate::device::{Device, Engine};
use crate::error::Error;
use crate::field::{Field, Need, Raw};
use crate::gpu::Gpu;
use crate::mode::{Description, List, One, Permission, View};
use crate::value::planes::{self, Addresses};
use crate::value::{Element, V, Value};

/// Collects a call's fields, and keeps the views of its lists.
pub struct Binder {
    abilities: &'static Abilities,
    engine: Option<Engine>,
    /// What the first field is called.
    first: Option<NonNull<str>>,
    /// Says which field the kernel cannot take, and what to do.
    clash: Option<String>,
    /// The parameter being bound, which names a field that has no name of its own.
    parameter: Option<&'static str>,
    lists: Vec<Box<dyn Any>>,
    /// The fields so far.
    slots: usize,
    /// Whether one of them is a rank's part of a grid.
    has_parts: bool,
    has_sparse: bool,
    /// Whether one of them has an axis that is faster than its last.
    has_columns: bool,
    /// Whether one of them has several cells, whose leaves lie side by side.
    has_planes: bool,
    /// The same, but they lie apart.
    has_records: bool,
    /// The storage of the first, if it is written.
    written: Option<Addresses>,
    session: Option<Box<Session>>,
}

impl Binder {
    /// The only way to get a binder, and so the only way to get a view.
    ///
    /// # Safety
    /// The binder and each borrow that is bound to it outlive every use of the values, and nothing else uses
    /// those arguments meanwhile. The abilities are true of the kernel. The macros see to that.
    #[inline(always)]
    pub unsafe fn start(abilities: &'static Abilities) -> Self {
        Binder {
            abilities,
            engine: None,
            first: None,
            clash: None,
            parameter: None,
            lists: Vec::new(),
            slots: 0,
            has_parts: false,
            has_sparse: false,
            has_columns: false,
            has_planes: false,
            has_records: false,
            written: None,
            session: None,
        }
    }

    /// Says which parameter is bound next.
    #[inline(always)]
    pub fn at(&mut self, parameter: &'static str) -> &mut Self {
        self.parameter = Some(parameter);
        self
    }

    /// Says that the fields that follow are parts of a parameter. Those without a name go by their source text.
    #[inline(always)]
    pub fn within(&mut self) {
        self.parameter = None;
    }

    /// Runs a kernel on the most cautious device among its fields.
    #[inline(always)]
    #[track_caller]
    pub fn launch<R: Element>(&mut self, mut kernel: impl FnMut(Backend, &One) -> V<R, One>) -> R {
        match self.session.take() {
            None if profile::is_known_to_be_off() => self.plainly(kernel),
            session => self.attended(session, &|_| None, &mut |backend, cx, _| kernel(backend, cx)),
        }
    }

    /// The same for a kernel that has derivatives.
    #[inline(always)]
    #[track_caller]
    pub fn launch_with_derivatives<A: Arguments, R: Element>(
        &mut self,
        arguments: A,
        stages: Stages<A, R>,
    ) -> R {
        let session = self.session.take();
        if session.is_none() && profile::is_known_to_be_off() {
            return self.plainly(|backend, cx| stages(backend, cx, Variant::default(), &arguments));
        }
        let program = |site| {
            Some(saved::program(self.abilities, self.engine(), (site, self.has_parts), &arguments, stages))
        };
        self.attended(session, &program, &mut |backend, cx, variant| stages(backend, cx, variant, &arguments))
    }

    /// Runs a `#[func]` for the host.
    #[inline(always)]
    #[track_caller]
    pub fn call<R: Element>(&mut self, mut func: impl FnMut(&One) -> V<R, One>) -> R {
        if let Some(session) = self.session.take() {
            return self.attended(Some(session), &|_| None, &mut |_, cx, _| func(cx));
        }
        self.refuse_clash();
        let task =
            Task { gpu: self.engine.and_then(Engine::gpu), has_sparse: self.has_sparse, ..Task::new(None) };
        // SAFETY: as in `plainly`.
        R::lower(func(&unsafe { One::new(&task, self.engine == Some(Engine::Checked)) }))
    }

    /// Calls `f` with the GPU that all of an argument's fields are on, and all that a launch can learn of it.
    pub(crate) fn describing<S: Fields + ?Sized, R>(
        argument: &mut S,
        f: impl FnOnce(Option<&'static Gpu>, Description) -> Result<R, Error>,
    ) -> Result<R, Error> {
        // SAFETY: no cell is used, and the description is gone when the borrow ends.
        let (mut binder, mut description) =
            (unsafe { Binder::start(&Abilities::NONE) }, Description::default());
        description.add(&argument.bind_mut(&mut binder));
        f(binder.engine.and_then(Engine::gpu).filter(|_| binder.clash.is_none()), description)
    }

    #[inline(always)]
    #[track_caller]
    fn refuse_clash(&self) {
        if let Some(clash) = &self.clash {
            panic!("`{}` is given {clash}. Nothing has run", self.abilities.name);
        }
    }

    #[cold]
    fn note_clash(&mut self, name: Option<&str>, engine: Engine) {
        // SAFETY: the name is a parameter's, or belongs to a field that outlives the binder.
        let names = [self.first.map(|name| unsafe { name.as_ref() }), name];
        let [first, second] =
            names.map(|name| name.map_or("a field".into(), |name| format!("field `{name}`")));
        self.clash.get_or_insert_with(|| {
            format!(
                "{first} on {} and {second} on {engine}; move one of them with `to`",
                self.engine.unwrap_or(engine)
            )
        });
    }

    #[cold]
    fn note_sparse(&mut self, name: Option<&str>) {
        let Abilities { is_func, sparse, module, .. } = *self.abilities;
        self.has_sparse = true;
        if !(is_func || sparse) {
            let field = name.map_or("a sparse field".into(), |name| format!("the sparse field `{name}`"));
            let advice = match module.starts_with("fieldloom::") {
                true => {
                    "this part of the library takes only dense fields, so write a `#[kernel(sparse)]`, or make a \
                         dense copy with `to_layout(Layout::Soa)`"
                }
                false => "mark it `#[kernel(sparse)]`, and it takes dense and sparse fields alike",
            };
            self.clash.get_or_insert(format!("{field}; {advice}"));
        }
    }

    /// Whether lanes would spend more on reaching cells one by one than they save in arithmetic. It depends on the
    /// kernel and the layouts alone, so every run of a launch rounds alike.
    #[inline(always)]
    fn would_gather(&self) -> bool {
        let Abilities { walks, is_bare, .. } = *self.abilities;
        !self.has_sparse && (walks && !self.has_columns || is_bare && self.has_records && !self.has_planes)
    }

    #[inline(always)]
    fn engine(&self) -> Engine {
        match self.engine.unwrap_or_else(|| Device::default().engine()) {
            Engine::Avx2 | Engine::Avx512 if self.would_gather() => Engine::Portable,
            engine => engine,
        }
    }

    #[inline(always)]
    #[track_caller]
    fn plainly<R: Element>(&self, kernel: impl FnOnce(Backend, &One) -> V<R, One>) -> R {
        let (engine, abilities) = (self.engine(), self.abilities);
        self.refuse_clash();
        let task = Task::new((!abilities.is_func).then_some(abilities.name));
        let task = Task { gpu: engine.gpu(), has_sparse: self.has_sparse, ..task };
        // SAFETY: `task` lives until the kernel has returned, and only elements come out of it.
        let cx = unsafe { One::new(&task, engine == Engine::Checked) };
        R::lower(report_faults(|| kernel(Backend::of(engine), &cx)))
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn attended<R: Element>(
        &self,
        session: Option<Box<Session>>,
        program: &dyn Fn(&'static Location<'static>) -> Option<Box<dyn Program>>,
        kernel: &mut dyn FnMut(Backend, &One, Variant) -> V<R, One>,
    ) -> R {
        self.refuse_clash();
        let launch = Launch {
            abilities: self.abilities,
            engine: self.engine(),
            site: Location::caller(),
            run: None,
            has_sparse: self.has_sparse,
        };
        let mut result = None;
        // The first result is the launch's, and any other a dry run's.
        let mut start = |run: Option<&Run>| {
            saved::attended(Launch { run, ..launch }, &mut |backend, cx, variant| {
                result.get_or_insert(R::lower(kernel(backend, cx, variant)));
            })
        };
        match session {
            None => start(None),
            Some(session) => session.launch(planes::has_floats::<R>(), &|| program(launch.site), &mut start),
        }
        result.expect("fieldloom bug: a launch did not run")
    }

    /// The session, which the first field starts: a call with no fields costs nothing.
    #[inline(always)]
    fn session(&mut self) -> Option<&mut Session> {
        if self.slots == 0 {
            self.session = Session::start(self.abilities);
        }
        self.session.as_deref_mut()
    }

    #[inline(always)]
    pub(super) fn reads<T: Element, const N: usize>(&mut self, field: &Field<T, N>) -> V<Field<T, N>, One> {
        if let Some(session) = self.session() {
            session.bind(field);
        }
        self.view(field.raw(), Permission::Read)
    }

    #[inline(always)]
    pub(super) fn writes<T: Element, const N: usize>(
        &mut self,
        field: &mut Field<T, N>,
    ) -> V<Field<T, N>, One> {
        let raw = match self.session() {
            Some(session) => session.bind_mut(field),
            None => field.raw_mut(),
        };
        if self.slots == 0 {
            self.written = Some(raw.at);
        }
        self.view(raw, Permission::Write)
    }

    /// A second view of the first field, to read it. Both have one slot, so a tape takes them for the field that they are.
    ///
    /// # Safety
    /// That field was bound by `&mut`, and has this type and shape. No iteration reads a cell that another writes.
    pub(crate) unsafe fn reads_first_again<T: Element, const N: usize>(
        &self,
        shape: Raw<'_, N>,
    ) -> V<Field<T, N>, One> {
        let at = self.written.expect("fieldloom bug: the first field is not written");
        V::new(View::new::<T>(Raw { at, ..shape }, 0, Permission::Read))
    }

    /// A view of storage that a running launch holds. No tape hears of it.
    ///
    /// # Safety
    /// It holds these cells of type `T` until the kernel returns, and nothing else writes them, or with `writes` uses them.
    pub(crate) unsafe fn borrows<T: Element>(
        &mut self,
        raw: Raw<'_, 1>,
        writes: bool,
    ) -> V<Field<T, 1>, One> {
        self.view(raw, if writes { Permission::Write } else { Permission::Read })
    }

    #[inline(always)]
    fn view<T: Element, const N: usize>(
        &mut self,
        raw: Raw<'_, N>,
        permission: Permission,
    ) -> V<Field<T, N>, One> {
        let name = raw.name.or(self.parameter);
        let is_sparse = raw.at.blocks().is_some();
        if is_sparse {
            self.note_sparse(name);
        }
        // Lanes hold the position of a dense cell in 32 bits.
        let own = if raw.len > i32::MAX as usize && !is_sparse && raw.engine <= Engine::Avx512 {
            raw.engine.min(Engine::Portable)
        } else {
            raw.engine
        };
        match self.engine {
            None => (self.engine, self.first) = (Some(own), name.map(NonNull::from)),
            Some(known) if known.max(own) <= Engine::Avx512 => self.engine = Some(known.min(own)),
            Some(known) if known != own => self.note_clash(name, raw.engine),
            Some(_) => {}
        }
        if own <= Engine::Avx512 {
            // A gradient may have come from a GPU.
            raw.at.any_on_host(if permission.writes() { Need::Change } else { Need::Read });
        }
        self.slots += 1;
        self.has_planes |= N > 0 && raw.at.step == 0;
        self.has_records |= N > 0 && raw.at.step != 0;
        self.has_columns |= raw.strides.last().is_some_and(|&stride| N > 1 && stride != 1);
        self.has_parts |= raw.subgrid.is_some();
        V::new(View::new::<T>(Raw { name, ..raw }, self.slots - 1, permission))
    }

    pub(super) fn list<F: Value + 'static>(
        &mut self,
        entries: Vec<V<F, One>>,
        permission: Permission,
    ) -> List<F> {
        let list = List::new(&entries, permission);
        self.lists.push(Box::new(entries));
        list
    }
}

/// Runs kernel-language code that takes no fields, for the host.
#[inline(always)]
pub(crate) fn on_host<R: Element>(code: impl FnOnce(&One) -> V<R, One>) -> R {
    let task = Task::new(None);
    // SAFETY: `task` outlives the call, and only an element comes out of it.
    R::lower(code(&unsafe { One::new(&task, false) }))
}
