"""fsmeta compile"""

import typer

from fsmeta.exceptions import InputError
lazy from fsmeta.compiled import get_cache_directory
lazy from fsmeta.meta.precompilation import compile_kernels

app = typer.Typer()


@app.command("compile")
def fill_kernel_cache() -> None:
    """Compile every kernel now, so that no later command does. Use it in a container image or before cluster jobs."""
    if (directory := get_cache_directory()) is None:
        raise InputError("No directory for the kernel cache is writable. Set NUMBA_CACHE_DIR to a writable directory.")
    print(f"Compiling into {directory}...", flush=True)
    compile_kernels()
    print("Every kernel is in the cache.")
