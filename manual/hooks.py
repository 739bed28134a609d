"""Brings the README, and the files that pages link to outside `docs/`, into MkDocs's site."""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).parents[1]
_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "upgrading.md",
    "CONTRIBUTING.md": "contributing.md",
}
_LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)#\s]+")


def _in_site(path: str) -> str:
    """The address of a file, from its `path` in the repository."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return _PAGES.get(path, f"repository/{path}")


def on_files(files: Files, config: Any) -> Files:
    pages = [f"docs/{page.src_uri}" for page in files.documentation_pages()] + list(_PAGES)
    linked: set[str] = set()
    for page in pages:

        def relinked(link: re.Match, folder: str = posixpath.dirname(page)) -> str:
            linked.add(path := posixpath.normpath(posixpath.join(folder, link[0])))
            return _in_site(path)

        text = _LINK.sub(relinked, (_ROOT / page).read_text(encoding="utf-8"))
        if old := files.get_file_from_path(_in_site(page)):
            files.remove(old)
        files.append(File.generated(config, _in_site(page), content=text))
    for path in sorted(linked - {*pages}):
        if not path.startswith("docs/") and (_ROOT / path).is_file():
            files.append(File.generated(config, _in_site(path), abs_src_path=str(_ROOT / path)))
    return files
