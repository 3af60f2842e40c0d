"""The Hatch build hook, ``kernels``."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from hatch_kernels.build import requirements
from hatch_kernels.build.embedding import embed_in_place
from hatch_kernels.build.settings import TABLE, Settings, read_settings
from hatch_kernels.build.wheels import platform_tag
from hatch_kernels.core.errors import SettingsError
from hatch_kernels.plugins import reporting

_HATCHS_OWN_KEYS = {"dependencies", "enable-by-default", "require-runtime-dependencies", "require-runtime-features"}


class KernelsHook(BuildHookInterface[Any]):
    PLUGIN_NAME = "kernels"

    def dependencies(self) -> list[str]:
        with reporting():
            if self.target_name != "wheel":
                return []
            return requirements.build_requirements(self._settings(), Path(self.root), self.metadata.core.dependencies)

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        with reporting():
            settings = self._settings()
            if self.target_name == "sdist":
                files = requirements.sdist_files(settings, Path(self.root))
                build_data["force_include"].update({str(Path(self.root, file)): file for file in files})
            elif self._compiles(version) and settings.platform_wheel and not build_data["infer_tag"]:
                # Hatch has the wheel's name by the time that it is finalized.
                build_data.setdefault("tag", f"py3-none-{platform_tag()}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        with reporting():
            if self._compiles(version):
                embed_in_place(Path(artifact_path), self._settings(), Path(self.root))

    def _compiles(self, version: str) -> bool:
        return self.target_name == "wheel" and version != "editable" and self._settings().enabled

    def _settings(self) -> Settings:
        shared = self.metadata.config.get("tool", {}).get("hatch-kernels", {})
        own = {key: value for key, value in self.config.items() if key not in _HATCHS_OWN_KEYS}
        read_settings(shared)
        read_settings(own, "hooks.kernels")
        if twice := sorted(key for key in own if shared.get(key, own[key]) != own[key]):
            raise SettingsError(f"{twice[0]} is set in both {TABLE} and hooks.kernels. Keep one.")
        return read_settings(shared | own)


@hookimpl
def hatch_register_build_hook() -> type[KernelsHook]:
    return KernelsHook
