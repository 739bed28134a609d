from functools import partial

from rwojax.core.user_code import names_function, with_names


def make(wind=0):
    return wind


def test_functions_that_differ_have_different_names_and_equal_ones_the_same():
    def variants():
        closures = map(lambda wind: lambda: make(wind), (1, 5))
        lambdas = [lambda: make(1), lambda: make(5), lambda: -make(5)]
        return [make, partial(make, wind=1), partial(make, wind=5), *lambdas, *closures]

    names = [with_names({"task": each})["task"] for each in variants()]
    assert len(set(names)) == len(names) and all(map(names_function, names))
    assert names == [with_names({"task": each})["task"] for each in variants()] and names[
        0
    ].endswith(":make")


def test_a_lambda_keeps_its_name_when_the_line_around_it_changes():
    first = with_names({"task": lambda: make(2), "steps": 1})
    second = with_names({"resume": True, "task": lambda: make(2)})
    assert first["task"] == second["task"]
