"""Packs a built project as a custom_opp_*.run file, which is installer.sh with an archive after it."""

import platform
import shlex
import tarfile
import tempfile
from pathlib import Path

from ascendc.compiler.projects import api, vendor_folder
from ascendc.compiler.projects.build import BuiltProject


def file_name() -> str:
    """Scripts spell this name out, as the vendor's toolkit forms it."""
    return f"custom_opp_{platform.freedesktop_os_release()['ID']}_{platform.machine()}.run"


def write(project: BuiltProject, vendor: str, path: Path) -> None:
    script = Path(__file__).with_suffix(".sh").read_text(encoding="utf-8")
    values = {"ARCHIVE_LINE": str(script.count("\n") + 1), "GENERATED": api.GENERATED, "VENDOR": vendor}
    for name, value in values.items():
        script = script.replace(f"@{name}@", shlex.quote(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".packing-", dir=path.parent) as scratch:
        package, draft = Path(scratch, "package"), Path(scratch, path.name)
        vendor_folder.install(project, package)
        with draft.open("wb") as file:
            file.write(script.encode())
            with tarfile.open(fileobj=file, mode="w:gz") as archive:
                for part in package.iterdir():
                    archive.add(part, part.name)
        draft.chmod(0o755)
        draft.replace(path)
