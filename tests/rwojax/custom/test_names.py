from functools import partial

from rwojax.core.user_code import name_of, names_function


def make(wind=0):
    return wind


def test_functions_that_differ_have_different_names_and_equal_ones_the_same():
    def variants():
        closures = map(lambda wind: lambda: make(wind), (1, 5))
        lambdas = [lambda: make(1), lambda: make(5)]
        return [make, partial(make, wind=1), partial(make, wind=5), *lambdas, *closures]

    names = [name_of(each) for each in variants()]
    assert len(set(names)) == len(names) and all(map(names_function, names))
    assert names == [name_of(each) for each in variants()] and names[0].endswith(":make")
