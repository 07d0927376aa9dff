"""`pytest --tritonlab` runs a suite that was written for CUDA with no GPU. Without the flag this only adds options."""

from argparse import Namespace

import pytest

_NAME = "tritonlab-suite"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tritonlab", "running Triton kernels with no GPU")
    group.addoption(
        "--tritonlab",
        action="store_true",
        help="Stand in for a CUDA card: interpret kernels under guard, and fail a test whose kernel has a fault.",
    )
    group.addoption(
        "--tritonlab-card",
        metavar="CARD",
        help="The card to stand in for, such as H100 or sm_89. Implies --tritonlab. Default: A100.",
    )
    group.addoption(
        "--tritonlab-seconds",
        metavar="SECONDS",
        type=float,
        default=120,
        help="Skip a test whose kernels would take longer than this to interpret. 0 is no limit. Default: 120.",
    )


def _start(config: pytest.Config, options: Namespace) -> None:
    if not (options.tritonlab or options.tritonlab_card) or config.pluginmanager.has_plugin(_NAME):
        return
    from tritonlab.pytest_plugin.starting import start

    config.pluginmanager.register(start(config, options), _NAME)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A `conftest.py` may already ask for the card."""
    _start(early_config, early_config.known_args_namespace)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """For a suite that names this plugin in its `pytest_plugins`, too late for the hook above."""
    _start(config, config.option)
