from time import sleep

from fsmeta.execution import progress


def test_log_has_the_step_and_counts_down_the_time_left(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: clock[0])
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.001)

    def wait_for_line():
        for _ in range(5000):
            if line := capsys.readouterr().err:
                return line
            sleep(0.001)

    with progress.StepDisplay() as display:
        report_fraction = display.track_step("Writing")
        clock[0] = 1.0
        report_fraction(0.01)
        clock[0] = 10.0
        assert wait_for_line() == "Writing, about 90 s left...\n"
        clock[0] = 40.0
        assert wait_for_line() == "Writing, about 60 s left...\n"
