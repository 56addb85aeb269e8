from compliance_operator.engine.rules.catalog import Catalog
from hack.defaults import rights, settings
from tests.cluster.control_plane import ROOT

FOLDER = ROOT / "knowledge/builtin"

(FOLDER / "default-settings.toml").write_text(settings.table(Catalog.load()))
clusters = list(rights.clusters())
(FOLDER / "default-rights.toml").write_text(rights.table(clusters))
(FOLDER / "default-roles.toml").write_text(rights.roles_table(clusters))
