"""Optuna's TPE, as the search of `ktrace tune`. ktrace runs this file's text with `python3 -c`.

The arguments are a seed and, for each parameter, its number of values, which is negative if they
have no order. A line `ask` is answered with the number of a new configuration. A line `tell N COST`
gives the result of one. The first answer, before any question, is `ready` or `missing`.
"""

import sys

sys.path[:] = filter(None, sys.path)  # a file in the working folder must not pass for a module
try:
    import math
    import random

    import optuna
except ImportError:
    sys.stdout.write("missing\n")
    sys.exit()

# TPE often proposes what it has seen already, and that teaches it nothing.
REPEATS = 12


class Search:
    def __init__(self, seed: int, sizes: list[int]) -> None:
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        self.study = optuna.create_study(sampler=sampler)
        self.sizes, self.dice = sizes, random.Random(seed)
        self.trials: dict[int, optuna.Trial] = {}

    def choices_of(self, trial: optuna.Trial) -> list[int]:
        return [
            trial.suggest_int(str(i), 0, size - 1)
            if size > 0
            else trial.suggest_categorical(str(i), range(-size))
            for i, size in enumerate(self.sizes)
        ]

    def number_of(self, choices: list[int]) -> int:
        number = 0
        for choice, size in zip(choices, self.sizes):
            number = number * abs(size) + choice
        return number

    def step_aside(self, choices: list[int]) -> None:
        """Makes the next trial a new configuration near this one."""
        while self.number_of(choices) in self.trials:
            i = self.dice.randrange(len(choices))
            choices[i] = self.dice.randrange(abs(self.sizes[i]))
        self.study.enqueue_trial({str(i): choice for i, choice in enumerate(choices)})

    def ask(self) -> int:
        repeats = 0
        while True:
            trial = self.study.ask()
            choices = self.choices_of(trial)
            number = self.number_of(choices)
            if self.trials.setdefault(number, trial) is trial:
                return number
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
            repeats += 1
            if repeats == REPEATS:
                self.step_aside(choices)

    def tell(self, number: int, cost: float) -> None:
        self.study.tell(self.trials[number], cost if cost > 0 else math.inf)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seed, *sizes = map(int, sys.argv[1:])
    search = Search(seed, sizes)
    print("ready", flush=True)
    for line in sys.stdin:
        word, *values = line.split()
        if word == "ask":
            print(search.ask(), flush=True)
        else:
            search.tell(int(values[0]), float(values[1]))


if __name__ == "__main__":
    main()
