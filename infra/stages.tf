locals {
  default_settings = {
    loader            = { batch_size = 1000, window_seconds = 1, memory_mb = 1024, timeout_seconds = 900, maximum_concurrency = 16 }
    matcher           = { batch_size = 10, window_seconds = 0, memory_mb = 4096, timeout_seconds = 300 }
    batcher           = { batch_size = 10000, window_seconds = 1, memory_mb = 2048, timeout_seconds = 300, maximum_concurrency = 2 }
    relation_embedder = { batch_size = 10, window_seconds = 0, memory_mb = 3008, timeout_seconds = 300, maximum_concurrency = 16 }
    ingestor          = { batch_size = 10, window_seconds = 0, memory_mb = 1536, timeout_seconds = 300, maximum_concurrency = 4 }
    housekeeper       = { batch_size = 10, window_seconds = 0, memory_mb = 2560, timeout_seconds = 900 }
  }

  settings = {
    for stage, defaults in local.default_settings : stage => merge(
      defaults,
      { for key, value in try(var.stages[stage], {}) : key => value if value != null },
    )
  }

  sends_to = {
    loader            = ["loader", "matcher"]
    matcher           = ["matcher", "batcher", "housekeeper"]
    batcher           = ["batcher", "relation_embedder"]
    relation_embedder = ["relation_embedder", "ingestor"]
    ingestor          = []
    housekeeper       = ["matcher"]
  }

  # Takedowns pass queued loads on the urgent queues. Large files move to a queue of their own,
  # which leaves the loader's first queue free for a deletion.
  urgent_queue = { suffix = "urgent", batch_size = 10, maximum_concurrency = 2, urgent = true }
  second_queues = {
    loader            = { suffix = "files", batch_size = 1, maximum_concurrency = local.settings.loader.maximum_concurrency, urgent = false }
    batcher           = local.urgent_queue
    relation_embedder = local.urgent_queue
    ingestor          = local.urgent_queue
  }
  second_queue_keys = { for stage, queue in local.second_queues : stage => "${stage}_${queue.suffix}" }

  # A function is given its own queues and those of the stages to which it sends.
  known_stages = { for stage, receivers in local.sends_to : stage => distinct(concat([stage], receivers)) }
  known_second_queues = {
    for stage, known in local.known_stages : stage => [for other, key in local.second_queue_keys : key if contains(known, other)]
  }

  reaching_themselves = [
    for stage, receivers in local.sends_to : stage
    if contains(flatten([for next in receivers : local.sends_to[next]]), stage)
  ]

  # A FIFO queue with one message group runs one invocation at a time.
  serial_stages = ["matcher", "housekeeper"]
  message_group = "fonds"
  state_readers = ["loader", "batcher", "relation_embedder", "housekeeper"]

  # The stages send to each other in circles, so addresses come from names, not from resources.
  function_names   = { for stage in keys(local.sends_to) : stage => "${var.name}-${replace(stage, "_", "-")}" }
  queue_suffixes   = { for stage in keys(local.sends_to) : stage => contains(local.serial_stages, stage) ? ".fifo" : "" }
  sqs_arn          = "arn:${local.partition}:sqs:${local.region}:${local.account}"
  sqs_url          = "${coalesce(var.endpoint_url, "https://sqs.${local.region}.${local.dns_suffix}")}/${local.account}"
  queue_urls       = { for key, name in local.queue_names : key => "${local.sqs_url}/${name}" }
  queue_arns       = { for key, name in local.queue_names : key => "${local.sqs_arn}:${name}" }
  dead_letter_arns = { for stage, name in local.function_names : stage => "${local.sqs_arn}:${name}-dead-letters${local.queue_suffixes[stage]}" }

  queue_names = merge(
    { for stage, name in local.function_names : stage => "${name}${local.queue_suffixes[stage]}" },
    { for stage, key in local.second_queue_keys : key => "${local.function_names[stage]}-${local.second_queues[stage].suffix}" },
  )
  queues = merge(
    { for name, stage in module.stage : name => stage.queue },
    { for stage, key in local.second_queue_keys : key => module.stage[stage].second_queue },
  )

  # A failed message waits 2, 4 ... 512 s and then 600 s each time, or as little as half of that.
  shortest_early_waits = [for retry in range(1, 10) : pow(2, retry) / 2]
  shortest_late_wait   = 300
  late_retries         = max(0, ceil((var.outage_hours * 3600 - sum(local.shortest_early_waits)) / local.shortest_late_wait))
  max_receive_count    = 1 + length(local.shortest_early_waits) + local.late_retries

  stage_environment = {
    loader = {
      FONDS_CONFIG_KEY       = aws_s3_object.config.key
      FONDS_INPUT_PREFIX     = local.input_prefix
      FONDS_FETCH_FROM       = var.fetch_from
      FONDS_FETCH_SECRET_ARN = var.fetch_secret_arn
      FONDS_FORCE_IDS        = var.force_ids ? "true" : null
      FONDS_SHADOW           = local.is_shadow ? "true" : null
    }
    matcher = {
      FONDS_CONFIG_KEY       = aws_s3_object.config.key
      FONDS_SNAPSHOT_SECONDS = var.snapshot_seconds
    }
    batcher           = {}
    relation_embedder = {}
    ingestor = {
      FONDS_CONFIG_KEY       = aws_s3_object.config.key
      FONDS_INDEX_URL        = var.index_url
      FONDS_INDEX_SECRET_ARN = var.index_secret_arn
      FONDS_TOPIC_ARN        = local.changes_topic_arn
    }
    housekeeper = {
      FONDS_SNAPSHOT_SECONDS = var.snapshot_seconds
      FONDS_JOURNAL_DAYS     = var.journal_days
      FONDS_TRAIL_DAYS       = var.trail_days
      FONDS_ERASURE_DAYS     = var.erasure_days
    }
  }

  environment = {
    for stage, own in local.stage_environment : stage => merge(
      own,
      { for queue in concat(local.known_stages[stage], local.known_second_queues[stage]) : "FONDS_QUEUE_${upper(queue)}" => local.queue_urls[queue] },
      {
        FONDS_NAME       = var.name
        FONDS_BUCKET     = module.state_bucket.name
        RUST_LOG         = var.log_filter
        AWS_ENDPOINT_URL = var.endpoint_url
      },
    )
  }

  queue_senders = {
    loader      = concat(local.input_bucket_senders, local.input_topic_senders)
    housekeeper = [{ service = "events", source_arn = aws_cloudwatch_event_rule.housekeeping.arn }]
  }
}

module "stage" {
  source   = "./modules/stage"
  for_each = local.function_names

  name      = each.value
  role_name = "${each.value}-${local.region}"
  metrics   = { Pipeline = var.name, Stage = each.key }
  settings  = local.settings[each.key]
  tags      = var.tags

  code = {
    architecture = var.architecture
    zip          = var.package_dir == null ? null : "${var.package_dir}/${each.key}/bootstrap.zip"
    image_uri    = try(var.image_uris[each.key], null)
  }
  environment    = { for key, value in local.environment[each.key] : key => value if value != null }
  access_policy  = local.access_policies[each.key]
  reaches_itself = contains(local.reaching_themselves, each.key)

  queue = {
    arn               = local.queue_arns[each.key]
    dead_letter_arn   = local.dead_letter_arns[each.key]
    days              = var.queue_days
    dead_letter_days  = var.dead_letter_days
    max_receive_count = local.max_receive_count
  }
  second_queue  = lookup(local.second_queues, each.key, null)
  queue_senders = lookup(local.queue_senders, each.key, [])

  kms_key_arn       = local.kms_key_arn
  vpc               = var.vpc
  log_days          = var.log_days
  alarm_actions     = var.alarm_actions
  alarm_age_minutes = var.alarm_age_minutes
}
