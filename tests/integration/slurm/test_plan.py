from tests.support import json_lines, logwatch


def test_a_plan_tells_what_draining_a_node_would_do_to_slurms_jobs(slurm, tmp_path):
    free, tied = (slurm.submit("sleep 600", *options) for options in ((), ("--constraint=fast",)))
    waiting = slurm.submit("true", "--hold", "--nodes=2", "--exclude=n3")
    for id in (free, tied):
        slurm.wait(id, "RUNNING")
    (config := tmp_path / "config.yaml").write_text("slurm: {}")

    def plan(*args):
        (plan,) = json_lines(logwatch("plan", "-c", config, "--json", *args))
        groups = {trial.rpartition("/")[2]: group["nodes"] for group in plan["groups"] for trial in group["trials"]}
        return groups, {one["trial"].rpartition("/")[2]: one["from_nodes"] for one in plan["displaced"]}

    assert plan() == ({free: ["n1", "n2", "n3"], tied: ["n1"], waiting: ["n1", "n2"]}, {})
    assert plan("--without", "n1") == ({free: ["n2", "n3"], tied: [], waiting: []}, {free: ["n1"], tied: ["n1"]})
