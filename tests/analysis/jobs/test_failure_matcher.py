from triage.analysis.jobs.failure_matcher import messages_alike


def test_a_module_named_after_its_temporary_folder_is_no_difference():
    logged = "<class 'tmp.x81.pytest-of-ci.pytest-0.test_writing_env_file0.conf.Config'> is final"
    ours = "<class 'srv.triage.work.c2autd1l.hfmfbct6.0.xjawwf0p.pytest-3.t0.conf.Config'> is final"
    assert messages_alike(logged, ours)
    assert not messages_alike(logged, ours.replace("is final", "cannot be pickled or copied"))
