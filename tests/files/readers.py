"""Shows what NumPy, Pillow and VTK make of a file, as JSON. With a folder, it writes images there instead."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence


def array(values: NDArray[Any]) -> object:
    if values.dtype.names is not None:
        return {name: array(values[name]) for name in values.dtype.names}
    return [values.dtype.name, values.tolist()]


def image(path: Path) -> object:
    with Image.open(path) as opened:
        frames = [
            {"ms": frame.info.get("duration"), "rows": np.asarray(frame.convert("RGB")).tolist()}
            for frame in ImageSequence.Iterator(opened)
        ]
        return {"format": opened.format, "loop": opened.info.get("loop"), "frames": frames}


def vtk(path: Path) -> object:
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLPolyDataReader

    reader = vtkXMLImageDataReader() if path.suffix == ".vti" else vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    held = [data.GetPointData().GetArray(k) for k in range(data.GetPointData().GetNumberOfArrays())]
    return {
        "points": [data.GetPoint(k) for k in range(data.GetNumberOfPoints())],
        "first_points": [data.GetCell(k).GetPointId(0) for k in range(data.GetNumberOfCells())],
        "arrays": {values.GetName(): array(vtk_to_numpy(values)) for values in held},
    }


def write_images(folder: Path) -> None:
    """Each looks the same: 16 rows and 32 columns, with 0.8 in the top left quarter and 0.2 elsewhere."""
    levels = np.full((16, 32), 51, np.uint8)
    levels[:8, :16] = 204
    grey = Image.fromarray(levels)
    for mode in ["L", "LA", "P", "RGB", "RGBA"]:
        grey.convert(mode).save(folder / f"{mode}.png")
    for mode in ["L", "RGB", "CMYK"]:
        grey.convert(mode).save(folder / f"{mode}.jpg", quality=95)
    Image.fromarray(levels.astype(np.uint16) * 257).save(folder / "deep.png")
    grey.convert("RGB").save(folder / "progressive.JPEG", quality=95, progressive=True)
    grey.save(folder / "interlaced.gif", interlace=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    grey.transpose(Image.Transpose.ROTATE_90).save(folder / "camera.jpg", quality=95, exif=exif)


def describe(path: Path) -> object:
    if path.is_dir():
        write_images(path)
        return None
    if path.suffix == ".npy":
        return array(np.load(path))
    if path.suffix == ".npz":
        return {name: array(values) for name, values in np.load(path).items()}
    return vtk(path) if path.suffix in (".vti", ".vtp") else image(path)


if __name__ == "__main__":
    print(json.dumps(describe(Path(sys.argv[1]))))
