"""The types of q2-fragment-insertion, defined here only where that plugin is absent.

QIIME 2 fails as a whole if one plugin does not load, or if two define the same type.
"""

from importlib.util import find_spec

from q2_types.feature_data import AlignedDNAFASTAFormat
from q2_types.tree import NewickFormat
from qiime2.plugin import Plugin, SemanticType, ValidationError, model

from budwood.core.errors import InputError
from budwood.formats.packages import SEPP_FILES, SEPP_TYPE

Placements, SeppReferenceDatabase = SemanticType("Placements"), SemanticType(SEPP_TYPE)
_ARE_DEFINED = find_spec("q2_fragment_insertion") is not None

if _ARE_DEFINED:
    from q2_fragment_insertion._format import PlacementsFormat, SeppReferenceDirFmt
else:

    class PlacementsFormat(model.TextFileFormat):  # type: ignore[no-redef]
        def _validate_(self, level: str) -> None:
            from budwood.formats.jplace import read_jplace

            try:
                read_jplace(self.path)
            except InputError as error:
                raise ValidationError(str(error)) from error

    class RAxMLinfoFormat(model.TextFileFormat):
        def _validate_(self, level: str) -> None:
            from budwood.formats.model_files import read_model_file

            try:
                read_model_file(self.path)
            except InputError as error:
                raise ValidationError(str(error)) from error

    class SeppReferenceDirFmt(model.DirectoryFormat):  # type: ignore[no-redef]
        alignment = model.File(SEPP_FILES["alignment"], format=AlignedDNAFASTAFormat)
        phylogeny = model.File(SEPP_FILES["tree"], format=NewickFormat)
        raxml_info = model.File(SEPP_FILES["model"], format=RAxMLinfoFormat)


def register_missing_types(plugin: Plugin) -> None:
    if _ARE_DEFINED:
        return
    folder = model.SingleFileDirectoryFormat(
        "PlacementsDirFmt", "placements.json", PlacementsFormat
    )
    plugin.register_formats(PlacementsFormat, folder, RAxMLinfoFormat, SeppReferenceDirFmt)
    plugin.register_semantic_types(Placements, SeppReferenceDatabase)
    plugin.register_artifact_class(Placements, folder)
    plugin.register_artifact_class(SeppReferenceDatabase, SeppReferenceDirFmt)
