"""Tests the Helm chart against a real API server. No pod runs, as that needs a container engine."""

import json
import re
import unittest
from typing import Any

from harness import ROOT, WHORL, TestDeployment, run_command

CHART = ROOT / "ops/helm/whorl"


class ChartTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.deployment = deployment = cls.enterClassContext(TestDeployment())
        address, node, admin = (
            deployment.allocate_address(),
            deployment.certs / "node",
            deployment.certs / "admin",
        )
        deployment.start_process(
            "apiserver",
            "kube-apiserver",
            f"--etcd-servers=http://{deployment.start_etcd('kubernetes', secure=False)}",
            "--bind-address=127.0.0.1",
            "--permit-address-sharing",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={address.split(':')[1]}",
            f"--tls-cert-file={node}/tls.crt",
            f"--tls-private-key-file={node}/tls.key",
            f"--client-ca-file={node}/ca.crt",
            "--service-account-issuer=https://localhost",
            f"--service-account-key-file={node}/tls.crt",
            f"--service-account-signing-key-file={node}/tls.key",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        cls.config = f"--kubeconfig={deployment.directory / 'kubeconfig'}"
        ca_option = f"--certificate-authority={admin}/ca.crt"
        identity = (f"--client-certificate={admin}/tls.crt", f"--client-key={admin}/tls.key")
        cls.run_kubectl("config", "set-cluster", "test", f"--server=https://{address}", ca_option)
        cls.run_kubectl("config", "set-credentials", "test", *identity)
        cls.run_kubectl("config", "set-context", "test", "--cluster=test", "--user=test")
        cls.run_kubectl("config", "use-context", "test")
        deployment.retry_until_success(lambda: cls.run_kubectl("get", "namespace", "default"))
        cls.run_kubectl(
            "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"
        )

        values = deployment.directory / "values.json"
        policy = 'grant { identities: "admin" roles: "admin" galleries: "*" }'
        etcd = {"endpoints": [deployment.start_etcd()]}
        values.write_text(json.dumps({"image": "whorl:test", "etcd": etcd, "policy": policy}))
        run_command("helm", "lint", "--strict", CHART, "-f", values)
        manifests = run_command("helm", "template", "whorl", CHART, "-f", values)
        strict_options = ("--validate=strict", "--warnings-as-errors")
        accepted_resources = cls.run_kubectl(
            "create", "--dry-run=server", *strict_options, "-f-", "-oname", stdin=manifests
        )
        cls.accepted_resources = accepted_resources.split()
        # With no controllers, the hook's job would never complete.
        run_command("helm", "install", "whorl", CHART, "-f", values, "--no-hooks", cls.config)
        job = run_command(
            "helm", "template", "whorl", CHART, "-f", values, "-s", "templates/init.yaml"
        )
        cls.run_kubectl("create", "-f-", stdin=job)

    @classmethod
    def run_kubectl(cls, *arguments: str, stdin: str = "") -> str:
        return run_command(
            "kubectl",
            cls.config,
            f"--cache-dir={cls.deployment.directory}",
            *arguments,
            stdin=stdin,
        )

    def get_resource(self, name: str) -> Any:
        return json.loads(self.run_kubectl("get", name, "-ojson"))

    def test_everything_is_accepted_under_the_restricted_pod_standard(self) -> None:
        kinds = sorted(re.split(r"[./]", name)[0] for name in self.accepted_resources)
        budgets, services = ["poddisruptionbudget"] * 2, ["service"] * 2
        self.assertEqual(
            kinds, ["configmap", "deployment", "job", *budgets, *services, "statefulset"]
        )

    def test_the_pods_arguments_make_a_cluster_that_passes_its_probes(self) -> None:
        deployment, policy = self.deployment, self.deployment.directory / "policy.txtpb"
        policy.write_text(self.get_resource("configmap/whorl-policy")["data"]["policy.txtpb"])

        def localize_arguments(resource: str, name: str) -> tuple[list[str], dict[str, str]]:
            container = self.get_resource(resource)["spec"]["template"]["spec"]["containers"][0]
            ports = {
                f"0.0.0.0:{port}": deployment.allocate_address() for port in (7420, 7421, 9464)
            }
            substitutions = ports | {
                "$(POD).whorl-worker.default.svc:7420": ports["0.0.0.0:7420"],
                "$(MEMORY_MIB)": "4096",
                "$(ZONE)": "",
                "/etc/whorl/tls": str(deployment.certs / "node"),
                "/etc/whorl/etcd-tls": str(deployment.certs / "etcd-client"),
                "/etc/whorl/policy/policy.txtpb": str(policy),
                "/etc/whorl/key/key": str(deployment.key),
                "/var/lib/whorl": str(deployment.directory / name),
            }
            pattern = re.compile("|".join(map(re.escape, substitutions)))
            return [
                pattern.sub(lambda match: substitutions[match[0]], argument)
                for argument in container["args"]
            ], ports

        def assert_serving(address: str, service: str) -> None:
            request = json.dumps({"service": service})
            response = run_command(
                "grpcurl", "-plaintext", "-d", request, address, "grpc.health.v1.Health/Check"
            )
            self.assertEqual(json.loads(response), {"status": "SERVING"})

        arguments, gateway = localize_arguments("deployment/whorl-gateway", "gateway")
        deployment.start_process("gateway", WHORL, *arguments)
        deployment.retry_until_success(lambda: assert_serving(gateway["0.0.0.0:7421"], "liveness"))
        self.assertRaises(AssertionError, assert_serving, gateway["0.0.0.0:7421"], "")
        run_command(WHORL, *localize_arguments("job/whorl-init", "init")[0])
        for name in ("worker0", "worker1", "worker2"):
            arguments, worker = localize_arguments("statefulset/whorl-worker", name)
            deployment.start_process(name, WHORL, *arguments)
        deployment.retry_until_success(
            lambda: [assert_serving(ports["0.0.0.0:7421"], "") for ports in (gateway, worker)]
        )
        client = ("--server", gateway["0.0.0.0:7420"], "--tls", deployment.certs / "admin")
        status = json.loads(
            run_command(WHORL, "cluster", "status", "--wait", "--timeout=170", "--json", *client)
        )
        self.assertEqual([worker["encrypted"] for worker in status["workers"]], [True] * 3)
        self.assertEqual(
            run_command("grpcurl", "-plaintext", gateway["0.0.0.0:7421"], "list").count("whorl"), 0
        )
