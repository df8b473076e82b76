import base64
import subprocess

import yaml

from tests.integration.kubernetes.cluster import CHART, HOME
from tests.integration.kubernetes.controller import ACCOUNT


def test_the_chart_lints_and_renders_its_options(cluster):
    options = "--set=podMonitor.enabled=true", "--set=podMonitor.labels.a=b", "--set=webhook.issuerRef.name=ca"
    cluster.helm("lint", "--strict", CHART, *options)
    kinds = {one["kind"]: one for one in yaml.safe_load_all(cluster.helm("template", CHART, *options)) if one}
    assert "Certificate" in kinds
    assert "Secret" not in kinds
    pods = [kinds[kind]["spec"]["template"] for kind in ("Deployment", "DaemonSet")]
    for pod in pods:
        assert kinds["PodMonitor"]["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert "metrics" in [port["name"] for port in pod["spec"]["containers"][0]["ports"]]


def test_the_webhook_trusts_a_certificate_for_its_service_and_an_upgrade_keeps_it(cluster, tmp_path):
    cluster.helm("install", "second", CHART, "--namespace=second", "--create-namespace")
    try:
        data = cluster.get("secret", "second-webhook", "-n", "second")["data"]
        cluster.helm("upgrade", "second", CHART, "--namespace=second", "--set=controller.replicas=1")
        assert cluster.get("secret", "second-webhook", "-n", "second")["data"] == data
        client = cluster.get("mutatingwebhookconfiguration", "second-webhook")["webhooks"][0]["clientConfig"]
    finally:
        cluster.helm("uninstall", "second", "--namespace=second")
    (tmp_path / "ca").write_bytes(base64.b64decode(client["caBundle"]))
    host = "{name}.{namespace}.svc".format(**client["service"])
    verify = ["openssl", "verify", "-CAfile", tmp_path / "ca", "-verify_hostname", host]
    subprocess.run(verify, input=base64.b64decode(data["tls.crt"]), check=True)


def test_the_controller_can_do_no_more_than_it_needs(cluster):
    def can(*request):
        account = f"--as=system:serviceaccount:{HOME}:{ACCOUNT}"
        return cluster.run("kubectl", "auth", "can-i", *request, account).returncode == 0

    assert can("patch", "jobs")
    refused = ["get secrets", "list configmaps", "get configmaps/other", "create jobs", "delete jobs", "create pods"]
    refused += ["patch pods", "delete pods", "patch nodes", "get pods --subresource=log"]
    refused += ["create pods --subresource=eviction"]
    assert [request for request in refused if can(*request.split())] == []
