"""What `apply` leaves behind."""

import json
from functools import partial

from fonds_stack.deployment import INDEX_CREDENTIALS, STAGES, Deployment
from stack import Stack


def test_a_second_plan_is_empty(deployment: Deployment) -> None:
    assert "No changes." in deployment.tofu("plan", "-parallelism=200")


def test_buckets_are_private_encrypted_and_tls_only(stack: Stack) -> None:
    for bucket in (stack.outputs["bucket"], stack.outputs["input_bucket"]):
        block = stack.s3.get_public_access_block(Bucket=bucket)["PublicAccessBlockConfiguration"]
        assert list(block.values()) == [True] * 4
        encryption = stack.s3.get_bucket_encryption(Bucket=bucket)
        (rule,) = encryption["ServerSideEncryptionConfiguration"]["Rules"]
        assert rule["ApplyServerSideEncryptionByDefault"]["SSEAlgorithm"] == "AES256"
        (statement,) = json.loads(stack.s3.get_bucket_policy(Bucket=bucket)["Policy"])["Statement"]
        assert statement["Effect"] == "Deny"
        assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


def test_only_the_input_bucket_keeps_old_versions(stack: Stack) -> None:
    assert "Status" not in stack.s3.get_bucket_versioning(Bucket=stack.outputs["bucket"])
    bucket = stack.outputs["input_bucket"]
    assert stack.s3.get_bucket_versioning(Bucket=bucket)["Status"] == "Enabled"
    (rule,) = stack.s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
    assert rule["NoncurrentVersionExpiration"]["NoncurrentDays"] == 10


def test_each_queue_is_served_apart_and_named_in_its_records(stack: Stack) -> None:
    second_queues = stack.outputs["queues"].keys() - set(STAGES)
    assert len(second_queues) == 4
    for queue in second_queues:
        stage, _, suffix = queue.rpartition("_")
        with stack.holding(stage, "s3:PutObject") as is_held:
            stack.send("{ unreadable", stage)
            stack.wait_until(is_held, f"the {stage} to keep a reject")
            stack.send("{ unreadable", queue)
            stack.wait_until(partial(stack.deliveries_to, queue), f"a delivery from {queue}")
            assert stack.deliveries_to(stage) == []
        (record,) = stack.deliveries_to(queue)[0].records
        name = stack.pipeline.functions[stage].name
        assert record["eventSourceARN"].split(":")[-1] == f"{name}-{suffix}"
    stack.wait_until_idle()


def test_the_password_is_in_no_state_setting_or_log(stack: Stack) -> None:
    stack.send('{"id": "a1", "title": "Letters"}')
    stack.wait_until_idle()
    assert ("local-ingestor", "secretsmanager:GetSecretValue") in {
        call[:2] for call in stack.calls()
    }

    password = INDEX_CREDENTIALS["password"]
    folder = stack.deployment.folder
    for file in (folder / "infra/local/terraform.tfstate", *stack.deployment.logs.iterdir()):
        assert password not in file.read_text(errors="replace"), file
