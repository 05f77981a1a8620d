import pytest

from handcue.models.training.recipe import Recipe, load_recipe
from handcue.streaming import InputError
from handcue.streaming.inference.bundle import Bundle, list_shipped_bundles


@pytest.mark.parametrize(("text", "message"), [("epoch = 3", "epoch: Extra"), ("epochs: 3", "not TOML")])
def test_invalid_recipe_error_names_cause(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "recipe.toml"))


def test_changes_override_nested_fields():
    recipe = load_recipe("paper", ["epochs=5", "architecture.name=baseline", "milestones=none"])
    assert (recipe.epochs, recipe.architecture.name, recipe.milestones) == (5, "baseline", None)


@pytest.mark.parametrize("name", list_shipped_bundles())
def test_shipped_recipe_describes_its_bundle(name):
    manifest = Bundle.open(name).manifest
    architecture = manifest.architecture | {"layout": None} if manifest.kind == "joints" else manifest.architecture
    recipe = load_recipe(name)
    # A recipe without a decoder leaves it to tuning.
    decoder = manifest.decoder if recipe.decoder else None
    assert recipe == Recipe(**manifest.training["recipe"], architecture=architecture, decoder=decoder)
