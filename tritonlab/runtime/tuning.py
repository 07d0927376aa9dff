"""Runs an autotuned kernel in the configuration that a session asks for, since timings differ by machine."""

import copy
from collections.abc import Callable
from typing import Any

from triton.runtime.autotuner import Autotuner

from tritonlab.runtime import breakpoints, machine
from tritonlab.runtime.errors import ResourceError
from tritonlab.runtime.recording import Tuning
from tritonlab.runtime.session import Session

run_by_timing = Autotuner.run


def _settings(tuner: Autotuner, config: Any) -> str:
    """Without those that it and all the others leave at Triton's default."""
    defaults = {"num_warps": 4, "num_ctas": 1, "num_stages": 3}.items()
    named = {
        k for one in (config, *tuner.configs) for k, v in one.all_kwargs().items() if (k, v) not in defaults
    }
    return ", ".join(f"{k}={v}" for k, v in config.all_kwargs().items() if k in named)


def _key(tuner: Autotuner, kwargs: dict[str, Any]) -> tuple:
    """As Triton makes it: the named arguments, then the dtype of every tensor."""
    given = {name: value for name, value in (tuner.nargs | kwargs).items() if name in tuner.arg_names}
    dtypes = (str(value.dtype) for value in given.values() if hasattr(value, "dtype"))
    return *(given[name] for name in tuner.keys if name in given), *dtypes


def _run(tuner: Autotuner, configs: list[Any], session: Session | None, args: tuple, kwargs: dict) -> Any:
    """With one configuration, as a later call runs it. With two, as a call that tunes."""
    repair = session.options.repair if session else None
    tried = bool(repair and repair.skips_trial_runs)
    launches = session.recording.launches if session else []
    before = len(launches)

    def trial_run(launch: Callable[[], None], quantiles: Any) -> list[float]:
        # Autotuning launches a kernel more than once, which matters to one that accumulates.
        nonlocal tried
        if not tried:
            tried, earlier = True, len(launches)
            with breakpoints.skipped():
                launch()
            del launches[earlier:]
        return [0.0, 0.0, 0.0]

    fixed = copy.copy(tuner)
    fixed.cache, fixed.cache_results, fixed.do_bench = {}, False, trial_run
    fixed.configs, fixed.prune_configs = configs, lambda kwargs: configs
    try:
        result = run_by_timing(fixed, *args, **kwargs)
    finally:
        for launch in launches[before:] * (len(tuner.configs) > 1):
            launch.configuration = _settings(tuner, configs[0])
    tuner.best_config = configs[0]
    return result


def _tune(tuner: Autotuner, offered: list[Any], session: Session | None, args: tuple, kwargs: dict) -> Any:
    first = session.options.config % len(offered) if session else 0
    *preferred, last = offered[first:] + offered[:first]
    for config in preferred:
        try:
            return _run(tuner, [config, config], session, args, kwargs)
        except ResourceError:
            continue
    return _run(tuner, [last, last], session, args, kwargs)


def run_untimed(tuner: Autotuner, session: Session | None, args: tuple, kwargs: dict[str, Any]) -> Any:
    """A choice is kept for the next call with the same key. A session starts with only what it is told."""
    if len(tuner.configs) == 1:
        return _run(tuner, tuner.configs, session, args, kwargs)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    key = _key(tuner, kwargs)
    if session is None:
        # A GPU's own choices are timed, and must not be mixed with ours, nor one card's with another's.
        apart = vars(tuner).setdefault(f"_tritonlab_sm_{machine.local_target()}", {})
        chosen = apart if machine.has_any_card() or machine.chosen else tuner.cache
        if key in chosen:
            return _run(tuner, [chosen[key]], None, args, kwargs)
        result = _tune(tuner, list(tuner.prune_configs(kwargs)), None, args, kwargs)
        chosen[key] = tuner.best_config
        return result

    name, offered = f"{tuner.base_fn.__name__}{key}", list(tuner.prune_configs(kwargs))
    tuner.nargs = None
    # A pruner may make configurations of its own.
    seen = vars(tuner).setdefault("_tritonlab_seen", {})
    seen.update({_settings(tuner, config): config for config in (*tuner.configs, *offered)})
    remembered = session.options.remembered | {tuning.key: tuning.chosen for tuning in session.tunings}
    if remembered.get(name) in seen:
        return _run(tuner, [seen[remembered[name]]], session, args, kwargs)
    session.configs = max(session.configs, len(offered))
    result = _tune(tuner, offered, session, args, kwargs)
    resets = bool(tuner.reset_to_zero or tuner.user_defined_pre_hook)
    choices = _settings(tuner, tuner.best_config), [_settings(tuner, config) for config in offered]
    session.tunings.append(Tuning(name, list(tuner.keys), *choices, resets))
    return result
