"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

Threads = Annotated[
    int | None, Parameter(help="Threads for all the work. By default, every CPU that is allowed.")
]
Seed = Annotated[int, Parameter(help="Seed of everything that is sampled.")]
Entities = Annotated[
    str,
    Parameter(help="countries, cities, a list with a name a line, or a table with a name column."),
]
OutputFolder = Annotated[Path, Parameter(name=["--output", "-o"], help="Folder for the results.")]
Model = Annotated[str, Parameter(help="A Hugging Face name, name@revision, or a folder.")]
Device = Annotated[str, Parameter(help="auto, cpu, cuda or cuda:N.")]
Backend = Annotated[Literal["torch", "onnx"], Parameter(help="What runs the model.")]
Precision = Annotated[
    Literal["auto", "fp32"],
    Parameter(help="auto uses 16 bits where that is faster and gives fp32's answers."),
]
