# SPDX-License-Identifier: GPL-2.0-only
"""perfproof pin: move a source to another release."""

import click

from harness.core.errors import InputError
from harness.core.paths import data_path
from harness.core.store import Store, file_digest
from harness.core.yamlfile import load_yaml
from harness.inputs.sources import Source, fetch, load_pin
from harness.inputs.sources.network import debian_mirrors
from harness.inputs.sources.pin_file import rewrite_pin
from harness.inputs.sources.releases import stable_releases, stable_version


@click.command("pin")
@click.argument("name")
@click.argument("version", required=False)
def command(name: str, version: str | None) -> None:
    """Move a pin in sources.yaml to a stable release on the Debian mirror.

    Without VERSION, that is the newest release of the pinned series.
    """
    store, path = Store(), data_path("sources.yaml")
    if name not in (known := load_yaml(path).mapping()):
        raise InputError(f"there is no source '{name}'; choose from: {', '.join(known)}")
    pin = load_pin(name)
    release = _release(store, pin, version)
    if (release.debian_path, release.debian_sha256) == (pin.debian_path, pin.debian_sha256):
        print(f"{pin} is pinned already")
        return
    # The snapshot archive names a file by its SHA-1, which the index does not give.
    kept = rewrite_pin(path, pin, release, file_digest(fetch(store, release), "sha1"))
    print(f"Moved {name} from {pin.version} to {release.version} in {path}")
    print(f"The file as it was is {kept}")
    print("Run `make test` before you commit it: the patches have not been tried on it.")


def _release(store: Store, pin: Source, asked: str | None) -> Source:
    if not (wanted := stable_version(pin.name, asked or pin.version)):
        raise InputError(
            f"'{asked or pin.version}' is not a stable release of {pin.name}; "
            "name one as X.Y or X.Y.Z"
        )
    releases = stable_releases(store, pin, debian_mirrors())
    if asked:
        fitting = [version for version in releases if version == wanted]
    else:
        fitting = [v for v in releases if v.series == wanted.series and v >= wanted]
    if not fitting:
        lacks = f"{pin.name} {asked}" if asked else f"{pin} or a later release of its series"
        listed = ", ".join(release.version for release in releases.values())
        raise InputError(f"the mirror does not have {lacks}; it has: {listed or 'none'}")
    return releases[fitting[-1]]
