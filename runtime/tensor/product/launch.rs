//! A product as one launch, which a tape keeps as it does a kernel's. Each of its derivatives is more products.

use super::gemm::{Cells, Gemm, Shape, each_gemm};
use super::{cpu, plain};
use crate::device::Engine;
use crate::field::Field;
use crate::launch::{Abilities, Arg, Backend, Binder, Buffers, Task, Variant, Way};
use crate::mode::{Mode, One, View};
use crate::value::planes::Addresses;
use crate::value::{Element, Scalar};

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;

#[derive(Clone, Copy, crate::Element)]
pub(super) struct Settings<T: Scalar> {
    pub shape: Shape,
    pub scale: T,
    pub adds: bool,
}

/// The settings must describe these three fields.
#[track_caller]
pub(super) fn multiply<T: Scalar, const N: usize, const M: usize, const K: usize>(
    a: &Field<T, N>,
    b: &Field<T, M>,
    c: &mut Field<T, K>,
    settings: Settings<T>,
) {
    fn cells<const N: usize>(view: &View<N>) -> Cells {
        Cells {
            at: view.planes.at,
            len: view.extents.iter().map(|&extent| extent as usize).product(),
            first: 0,
        }
    }
    // SAFETY: the three are borrowed until the launch has returned, and `Product::run` has both derivatives.
    let mut binder = unsafe {
        Binder::start(&Abilities {
            name: "matmul",
            module: module_path!(),
            grad: true,
            dual: true,
            ..Abilities::NONE
        })
    };
    let arguments = (
        a.bind(&mut binder),
        (b.bind(&mut binder), (c.bind_mut(&mut binder), (Settings::lift(settings), ()))),
    );
    binder.launch_with_derivatives(arguments, |backend, cx, variant, (a, (b, (c, (settings, ()))))| {
        let (settings, values) = (Settings::lower(*settings), [cells(a), cells(b), cells(c)]);
        Product { task: cx.task(), engine: engine(backend, cx), settings, values }.run(variant);
        <()>::lift(())
    });
}

fn engine(backend: Backend, cx: &One) -> Engine {
    match (cx.task().gpu, backend) {
        (Some(gpu), _) => Engine::Gpu(gpu.number),
        _ if cx.checked() => Engine::Checked,
        #[cfg(target_arch = "x86_64")]
        (_, Backend::Avx512(_)) => Engine::Avx512,
        #[cfg(target_arch = "x86_64")]
        (_, Backend::Avx2(_)) => Engine::Avx2,
        _ => Engine::Portable,
    }
}

struct Product<'a, T: Scalar> {
    task: &'a Task<'a>,
    engine: Engine,
    settings: Settings<T>,
    values: [Cells; 3],
}

impl<T: Scalar> Product<'_, T> {
    fn run(&self, variant: Variant) {
        let (adds, value) = (self.settings.adds, |side: usize| Some(self.values[side].at));
        let Some(trace) = self.task.trace else { return self.gemm([A, B, C], [A, B, C].map(value), adds) };
        let fields = trace.fields;
        if !variant.back {
            self.announce(fields, trace.way);
            self.gemm([A, B, C], [A, B, C].map(value), adds);
            if !adds {
                self.clear(fields[C].tangent);
            }
            self.gemm([A, B, C], [fields[A].tangent, value(B), fields[C].tangent], true);
            self.gemm([A, B, C], [value(A), fields[B].tangent, fields[C].tangent], true);
            return;
        }
        let Buffers { gradient, gradient_tangent, .. } = fields[C];
        for (own, other) in [(A, B), (B, A)] {
            let roles = [C, other, own];
            self.gemm(roles, [gradient, value(other), fields[own].gradient], true);
            self.gemm(roles, [gradient_tangent, value(other), fields[own].gradient_tangent], true);
            self.gemm(roles, [gradient, fields[other].tangent, fields[own].gradient_tangent], true);
        }
        if !adds {
            self.clear(gradient);
            self.clear(gradient_tangent);
        }
    }

    /// Tells a tape what is needed and what is about to be written.
    fn announce(&self, fields: &[Buffers], way: Way) {
        let Some(observer) = self.task.trace().observer else { return };
        let (again, for_adjoint) = (way == Way::ForwardKeepingAll, way == Way::Forward);
        let needed = [for_adjoint && fields[B].active, for_adjoint && fields[A].active, false];
        for side in [A, B, C].into_iter().filter(|&side| self.values[side].len > 0) {
            if needed[side] || again && (side != C || self.settings.adds) {
                observer.keep(side, 0..self.values[side].len);
            }
        }
        observer.write(C, 0..self.values[C].len);
        if way == Way::Exact {
            (0..self.values[C].len).for_each(|cell| observer.write_leaf(C, 0, cell));
        }
    }

    /// A product over no terms is zero.
    fn clear(&self, at: Option<Addresses>) {
        let mut settings = Settings { scale: T::ONE, ..self.settings };
        settings.shape.lines[Shape::INNER].length = 0;
        Product { settings, ..*self }.gemm(
            [A, B, C],
            [Some(self.values[A].at), Some(self.values[B].at), at],
            false,
        );
    }

    /// Storage that is absent stands for zeros, which leave nothing to do.
    fn gemm(&self, roles: [usize; 3], storage: [Option<Addresses>; 3], adds: bool) {
        let [Some(left), Some(right), Some(out)] = storage else { return };
        let sides = [0, 1, 2].map(|k| Cells { at: [left, right, out][k], ..self.values[roles[k]] });
        each_gemm(&self.settings.shape, roles, sides, (self.settings.scale, adds), &mut |gemm| {
            // SAFETY: each storage belongs to the slot of its role, so it has that field's cells of type `T`, where the
            // launch runs. The output is `c`, its tangents or a gradient, which the launch has alone and never also reads
            // as a factor.
            unsafe {
                if !self.with_library(gemm) {
                    plain::run(self.engine, gemm);
                }
            }
        });
    }

    /// Says whether a library took the product.
    ///
    /// # Safety
    /// As for [`plain::run`].
    unsafe fn with_library(&self, gemm: &Gemm<T>) -> bool {
        match self.task.gpu {
            _ if !T::IS_FLOAT => false,
            None => {
                // SAFETY: passed on to the caller.
                unsafe { cpu::run(gemm) };
                true
            }
            #[cfg(feature = "cuda")]
            Some(gpu) => {
                let Gemm { sides, batch, rows, columns, inner, scale, adds } = *gemm;
                let matrix = |side: usize, down: super::Line, across: super::Line| crate::gpu::Matrices {
                    at: sides[side].at,
                    first: sides[side].first,
                    lengths: [batch, down, across].map(|line| line.length),
                    strides: [batch, down, across].map(|line| line.strides[side]),
                };
                let sides = [matrix(0, rows, inner), matrix(1, inner, columns), matrix(2, rows, columns)];
                // SAFETY: passed on to the caller.
                match unsafe { crate::gpu::multiply(gpu, sides, scale, adds) } {
                    Ok(taken) => taken,
                    Err(error) => self.task.fault(super::super::node::SITE, &error),
                }
            }
            #[cfg(not(feature = "cuda"))]
            Some(_) => false,
        }
    }
}
