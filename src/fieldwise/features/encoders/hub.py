"""Find an encoder's files in a folder, on the Hugging Face hub, or in the hub's cache on this machine."""

from collections.abc import Sequence
from pathlib import Path

_SECONDS = 30


def files_in(folder: Path) -> set[str]:
    """An encoder's lie no deeper than one subfolder."""
    return {file.relative_to(folder).as_posix() for file in [*folder.glob("*"), *folder.glob("*/*")] if file.is_file()}


def listing(repository: str, revision: str | None) -> tuple[str, set[str]]:
    """The commit and its files. Without the hub, they are those of that revision or the latest in the cache."""
    from huggingface_hub import constants, hf_hub_download, model_info, scan_cache_dir

    try:
        info = model_info(repository, revision=revision, timeout=_SECONDS)
    except Exception:  # the hub's client and its HTTP library each have errors of their own
        repositories = scan_cache_dir(cache).repos if (cache := Path(constants.HF_HUB_CACHE)).is_dir() else ()
        cached = [each for one in repositories if one.repo_id == repository for each in one.revisions]
        cached = [
            each for each in cached if revision in (None, *each.refs) or each.commit_hash.startswith(str(revision))
        ]
        if not cached:
            raise
        latest = max(cached, key=lambda each: ("main" in each.refs, each.last_modified))
        return latest.commit_hash, files_in(latest.snapshot_path)
    files = {file.rfilename for file in info.siblings or []}
    if settings := files & {"config.json", "tokenizer.json"}:  # so that the cache learns this name for the commit
        hf_hub_download(repository, min(settings), revision=revision)
    return str(info.sha), files


def fetched(repository: str, commit: str, files: Sequence[str]) -> Path:
    """The folder in the cache. Once a commit's files are there, the hub is not asked again."""
    from huggingface_hub import hf_hub_download

    paths = [Path(hf_hub_download(repository, file, revision=commit)) for file in files]
    return paths[0].parents[files[0].count("/")]
