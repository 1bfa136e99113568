"""`facetrail demo`"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from facetrail.cli import options
from facetrail.cli.replay import analyse, print_seen, write_final
from facetrail.core.settings import Settings
from facetrail.media.outputs import check_outputs


def demo(
    out: Annotated[Path, typer.Option(help="The annotated video.")] = Path("facetrail-demo.mp4"),
    models: options.Models = None,
    threads: options.Cores = None,
) -> None:
    """Enrol the sample people in a scratch gallery, and name them in a sample clip."""
    from facetrail import Gallery, VideoFile, VideoWriter
    from facetrail.core import samples
    from facetrail.core.threads import cores
    from facetrail.library.enroller import Enroller
    from facetrail.media.drawing import palette_of

    threads = threads or cores()
    check_outputs([out], [samples.CLIP])
    with (
        tempfile.TemporaryDirectory() as scratch,
        Gallery(Path(scratch)) as gallery,
        VideoFile(samples.CLIP) as source,
    ):
        loaded = options.open_models(models)
        Enroller(loaded, gallery).enrol_folder(samples.PEOPLE, threads)
        print(f"Enrolled: {', '.join(person.name for person in gallery.people())}\n")
        with VideoWriter(out, source, threads, palette=palette_of(gallery.people())) as writer:
            timeline = analyse(source, loaded, gallery, Settings(), threads)
            write_final(timeline, source, [], writer, threads)
    print_seen(timeline.subjects)
    print(f"\nWrote {out}. The clip is synthetic, and one face in it is a stranger's.")
