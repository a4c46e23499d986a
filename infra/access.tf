locals {
  # What each stage, and a person running the fonds command, may do in the state bucket.
  state_access = {
    loader = {
      get = ["config", "editions", "state"]
      put = ["editions", "journal", "rejects", "trails", "urgent"]
    }
    matcher = {
      get    = ["config", "journal", "outbox", "state"]
      put    = ["outbox", "payloads", "rejects", "state", "trails"]
      delete = ["urgent"]
    }
    batcher = {
      get = ["payloads", "state"]
      put = ["payloads", "rejects"]
    }
    relation_embedder = {
      get = ["payloads", "state"]
      put = ["payloads", "rejects", "trails"]
    }
    ingestor = {
      get = ["config", "indices", "payloads"]
      put = ["indices", "receipts", "rejects", "trails"]
    }
    housekeeper = {
      get    = ["housekeeping", "state", "trails"]
      put    = ["housekeeping", "state", "trails"]
      delete = ["editions", "journal", "loads", "payloads", "receipts", "rejects", "state", "trails"]
    }
    operator = {
      get    = ["config", "editions", "housekeeping", "indices", "journal", "loads", "outbox", "payloads", "receipts", "rejects", "state", "trails"]
      put    = ["editions", "indices", "journal", "loads", "payloads", "rejects", "trails", "urgent"]
      delete = ["loads"]
    }
  }

  # The operator sends to each stage's first queue, to load and to redrive.
  sendable_queues = merge(
    { for stage, receivers in local.sends_to : stage => concat(receivers, local.known_second_queues[stage]) },
    { operator = keys(local.sends_to) },
  )

  object_actions = {
    get    = "s3:GetObject"
    put    = "s3:PutObject"
    delete = "s3:DeleteObject"
  }

  # Places outside the state bucket that the loader reads, as bucket/prefix.
  loader_sources = compact([
    "${local.input_bucket}/${local.input_prefix}",
    try(regex("^s3://(.+)$", var.fetch_from)[0], ""),
  ])
  other_key_arns = compact(concat(var.other_kms_key_arns, [try(var.shadow_of.kms_key_arn, null)]))

  index_grants = [
    { actions = ["secretsmanager:GetSecretValue"], resources = compact([var.index_secret_arn]) },
    { actions = ["kms:Decrypt"], resources = var.other_kms_key_arns, via = ["secretsmanager"] },
  ]

  special_grants = {
    loader = [
      { actions = ["s3:GetObject", "s3:GetObjectVersion"], resources = [for source in local.loader_sources : "arn:${local.partition}:s3:::${source}*"] },
      { actions = ["s3:ListBucket"], resources = [for source in local.loader_sources : "arn:${local.partition}:s3:::${split("/", source)[0]}"] },
      { actions = ["secretsmanager:GetSecretValue"], resources = compact([var.fetch_secret_arn]) },
      { actions = ["kms:Decrypt"], resources = local.other_key_arns, via = ["s3", "secretsmanager"] },
    ]
    ingestor = concat(local.index_grants, [
      { actions = ["sns:Publish"], resources = local.publishes_changes ? [local.changes_topic_arn] : [] },
      { actions = ["kms:Decrypt", "kms:GenerateDataKey"], resources = aws_sns_topic.changes[*].kms_master_key_id, via = ["sns"] },
    ])
    operator = concat(local.index_grants, [
      { actions = ["sqs:GetQueueAttributes"], resources = concat(values(local.queue_arns), values(local.dead_letter_arns)) },
      { actions = ["sqs:ChangeMessageVisibility", "sqs:DeleteMessage", "sqs:ReceiveMessage"], resources = values(local.dead_letter_arns) },
    ])
  }

  common_grants = {
    for holder, access in local.state_access : holder => concat(
      [for verb, folders in access : {
        actions   = [local.object_actions[verb]]
        resources = [for folder in folders : "${local.state_bucket_arn}/${folder}/*"]
      }],
      [
        # Not narrowed by prefix: without it, S3 answers 403 instead of 404 for a missing key.
        { actions = ["s3:ListBucket"], resources = [local.state_bucket_arn] },
        { actions = ["sqs:SendMessage"], resources = [for queue in local.sendable_queues[holder] : local.queue_arns[queue]] },
        { actions = ["kms:Decrypt", "kms:GenerateDataKey"], resources = compact([local.kms_key_arn]), via = ["s3", "secretsmanager", "sqs"] },
      ],
    )
  }

  statements = {
    for holder, grants in local.common_grants : holder => [
      for grant in concat(grants, try(local.special_grants[holder], [])) : merge(
        { Effect = "Allow", Action = grant.actions, Resource = distinct(grant.resources) },
        try({ Condition = { StringEquals = { "kms:ViaService" = [for service in grant.via : "${service}.${local.region}.amazonaws.com"] } } }, {}),
      ) if length(grant.resources) > 0
    ]
  }

  access_policies = { for holder, statements in local.statements : holder => jsonencode({ Version = "2012-10-17", Statement = statements }) }
}
