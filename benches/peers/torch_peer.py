"""PyTorch on CUDA, with TF32 off."""

import torch

from common import Array, Outputs, Problem, Workload, faster, keep, main, repeat, workload

DEVICE = "cuda"


def upload(*arrays: Array) -> list[torch.Tensor]:
    return [torch.tensor(array, device=DEVICE) for array in arrays]


def download(tensor: torch.Tensor) -> Array:
    return tensor.cpu().numpy()


def read(*tensors: torch.Tensor) -> Outputs:
    return lambda: map(download, tensors)


@workload
def saxpy(p: Problem) -> Workload:
    x, y, y0 = upload(p.x, p.y, p.y)
    return lambda: y.copy_(y0), repeat(p.steps, lambda: y.add_(x, alpha=0.75)), read(y)


@workload
def dot(p: Problem) -> Workload:
    (x, y), total = upload(p.x, p.y), torch.zeros((), device=DEVICE)
    return total.zero_, repeat(p.steps, lambda: total.add_(torch.dot(x, y))), read(total)


@workload
def histogram(p: Problem) -> Workload:
    (x,), bins = upload(p.x), torch.zeros(256, dtype=torch.int32, device=DEVICE)
    # histc counts in f32, which is exact here: no bin reaches 2^24 in one step.
    return bins.zero_, repeat(p.steps, lambda: bins.add_(torch.histc(x, 256, 0, 1).int())), read(bins)


@workload
def broadcast(p: Problem) -> Workload:
    a, row, col = upload(p.a, p.row, p.col)
    out = torch.empty_like(a)

    def eager() -> None:
        torch.addcmul(col, a, row, out=out).clamp_(min=0).mul_(1.5)

    @torch.compile
    def fused(a: torch.Tensor, row: torch.Tensor, col: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(torch.relu(a * row + col) * 1.5)

    run = faster(repeat(p.steps, eager), repeat(p.steps, fused, a, row, col, out), sync=torch.cuda.synchronize)
    return out.zero_, run, read(out)


@workload
def matmul(p: Problem) -> Workload:
    torch.set_float32_matmul_precision("highest")
    a, b, c, c0 = upload(p.a, p.b, p.c, p.c)
    return lambda: c.copy_(c0), lambda: c.addmm_(a, b.T, alpha=0.5), read(c)


@workload
def unique(p: Problem) -> Workload:
    (x,) = upload(p.x)
    return keep(lambda: torch.unique(x, sorted=True, return_inverse=True, return_counts=True), download)


@workload
def unique_rows(p: Problem) -> Workload:
    (x,) = upload(p.x)
    return keep(lambda: torch.unique(x, sorted=True, return_inverse=True, return_counts=True, dim=0), download)


if __name__ == "__main__":
    main("torch", [DEVICE], sync=torch.cuda.synchronize)
