from benchmarks.launch_count import count
from benchmarks.sections import launches

PROGRAM = """HloModule made_up

%fused (p: f32[4]) -> f32[4] {
  ROOT %inside = f32[4]{0} copy(%p)
}

%cheap (p: f32[4]) -> f32[4] {
  ROOT %p = f32[4]{0} parameter(0)
}

%dear (p: f32[4]) -> f32[4] {
  %a = f32[4]{0} fusion(%p), kind=kLoop, calls=%fused
  ROOT %b = (f32[4]{0}, s8[9]{0}) custom-call(%a), custom_call_target="gemm"
}

%step (p: f32[4]) -> f32[4] {
  %c = f32[4]{0} copy(%p)
  ROOT %d = f32[4]{0} conditional(%i, %c, %c), branch_computations={%cheap, %dear}
}

ENTRY %main (p: f32[4]) -> f32[4] {
  %e = f32[4]{0} while(%p), condition=%cheap, body=%step, backend_config={"known_trip_count":{"n":"10"}}
  %f = f32[4]{0} bitcast(%e)
  %g = f32[4]{0} call(%f), to_apply=%dear
  ROOT %h = f32[4]{0} while(%g), condition=%cheap, body=%dear
}
"""  # noqa: E501


def test_loops_multiply_and_a_branch_counts_its_dearer_side():
    assert count(PROGRAM) == {"launches": 10 * 3 + 2 + 2, "waits": 10 + 1}


def test_a_run_s_launches_include_its_validations():
    run = {"updates": 200, "update": {"launches": 4000, "waits": 1}}
    run |= {"validations": 5, "validation": {"launches": 50_000, "waits": 0}}
    in_all, waits = launches.checks({"car": run})
    assert (in_all.value, in_all.verdict, waits.verdict) == (1_050_000, "MISSED", "met")
