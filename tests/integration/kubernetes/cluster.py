"""A real control plane on loopback: etcd, the API server, the scheduler and the Job controller. It has no kubelet."""

import json
import os
import secrets
import subprocess
from pathlib import Path

from tests.support import eventually

TOOLS = Path(os.environ.get("TOOLS", "/var/cache/logwatchd-tests")) / "kubernetes/bin"
CHART = Path(__file__).parents[3] / "deploy/helm/logwatch"
SERVER = "https://127.0.0.1:16443"
HOME = "logwatch"
"""The chart's namespace, and its release."""
NODES = ("n1", "n2", "n3")


def make_certificate(folder):
    """`tls.crt` and `tls.key`, self-signed for 127.0.0.1."""
    folder.mkdir(exist_ok=True)
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout tls.key -out tls.crt"
    names = ["-subj", f"/CN={secrets.token_hex(4)}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)


class Cluster:
    def __init__(self, folder):
        self.folder, self._processes = folder, {}
        make_certificate(folder)
        token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", {"token": token}, "default")

    def start(self):
        self._spawn(
            "etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls http://127.0.0.1:12379"
            " --advertise-client-urls http://127.0.0.1:12379 --listen-peer-urls http://127.0.0.1:12380"
        )
        self.start_api_server()
        shared = f"--kubeconfig={self.kubeconfig} --secure-port=0 --leader-elect=false"
        self._spawn(f"kube-controller-manager {shared} --controllers=job,garbagecollector,serviceaccount,namespace")
        self._spawn(f"kube-scheduler {shared}")
        for name in NODES:
            self.add_node(name)

    def start_api_server(self):
        # Nodes without a kubelet stay schedulable only if nothing taints them.
        self._spawn(
            "kube-apiserver --etcd-servers=http://127.0.0.1:12379 --bind-address=127.0.0.1 --secure-port=16443"
            " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24"
            " --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv"
            " --authorization-mode=RBAC --service-account-key-file=tls.key --service-account-signing-key-file=tls.key"
            f" --service-account-issuer={SERVER} --disable-admission-plugins=TaintNodesByCondition"
        )
        eventually(self._is_ready, 240)

    def _is_ready(self):
        assert self._processes["kube-apiserver"].poll() is None, (self.folder / "kube-apiserver.log").read_text()
        return self.run("kubectl", "get", "--raw", "/readyz").returncode == 0

    def kill(self, program):
        process = self._processes.pop(program)
        process.kill()
        process.wait()

    def stop(self):
        for program in list(self._processes):
            self.kill(program)

    def run(self, program, *args, input=None):
        env = os.environ | {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.folder)}
        return subprocess.run([TOOLS / program, *map(str, args)], env=env, input=input, capture_output=True, text=True)

    def kubectl(self, *args, input=None):
        result = self.run("kubectl", *args, input=input)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def helm(self, *args):
        result = self.run("helm", *args)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "-o", "json"))

    def create(self, manifest, *args):
        return json.loads(self.kubectl("create", "-f", "-", "-o", "json", *args, input=json.dumps(manifest)))

    def add_node(self, name, labels=None, taints=(), gpus=8):
        capacity = {"cpu": "640", "memory": "3200Gi", "pods": "1000", "nvidia.com/gpu": str(gpus)}
        self.create(
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name} | (labels or {})},
                "spec": {"taints": list(taints)},
                "status": {"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]},
            }
        )

    def add_namespace(self, name):
        self.kubectl("create", "namespace", name)
        eventually(lambda: self.get("serviceaccounts", "-n", name)["items"], 120)

    def install_chart(self, *options):
        self.helm("upgrade", "--install", HOME, CHART, "--namespace", HOME, "--create-namespace", *options)

    def kubeconfig_of(self, account, *token_options):
        """Acts as one of the chart's service accounts. The token is in a file, and a new call rotates it."""
        token = self.folder / f"{account}.token"
        token.write_text(self.kubectl("create", "token", account, "-n", HOME, *token_options))
        return self.write_kubeconfig(account, {"tokenFile": str(token)}, HOME)

    def write_kubeconfig(self, name, user, namespace):
        cluster = {"server": SERVER, "certificate-authority": str(self.folder / "tls.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def _spawn(self, command):
        program, *args = command.split()
        with open(self.folder / f"{program}.log", "a") as log:
            self._processes[program] = subprocess.Popen(
                [TOOLS / program, *args], cwd=self.folder, stdout=log, stderr=log
            )
