mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111122223333" }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws", dns_suffix = "amazonaws.com" }
  }
  mock_data "aws_region" {
    defaults = { region = "eu-west-1" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/stage" }
  }
  mock_resource "aws_sqs_queue" {
    defaults = { arn = "arn:aws:sqs:eu-west-1:111122223333:queue" }
  }
  mock_resource "aws_sns_topic" {
    defaults = { arn = "arn:aws:sns:eu-west-1:111122223333:topic" }
  }
}

variables {
  name       = "works"
  index_url  = "https://search.example.org/works"
  image_uris = { loader = "l:1", matcher = "m:1", batcher = "b:1", relation_embedder = "r:1", ingestor = "i:1", housekeeper = "h:1" }
}

run "defaults" {
  command = plan
  assert {
    condition     = local.max_receive_count == 81
    error_message = "Six hours at the shortest waits is 9 retries in 511 s, 71 more of 300 s, and the first receive."
  }
  assert {
    condition     = [for stage, arn in local.queue_arns : stage if endswith(arn, ".fifo")] == ["housekeeper", "matcher"]
    error_message = "Only the matcher and the housekeeper run one at a time."
  }
  assert {
    condition     = local.environment.loader.FONDS_QUEUE_MATCHER == "https://sqs.eu-west-1.amazonaws.com/111122223333/works-matcher.fifo"
    error_message = "The loader must be given the matcher's queue."
  }
  assert {
    condition     = local.reaching_themselves == ["batcher", "housekeeper", "loader", "matcher", "relation_embedder"]
    error_message = "Every stage but the ingestor can be reached by its own messages."
  }
  assert {
    condition     = output.changes_topic_arn == null && !strcontains(local.access_policies.ingestor, "sns:")
    error_message = "Nothing is published unless asked."
  }
  assert {
    condition     = local.environment.loader.FONDS_SHADOW == null && local.environment.loader.FONDS_FORCE_IDS == null
    error_message = "Only a shadow takes journal parts as input."
  }
}

run "second_queues" {
  command = plan
  variables {
    stages = { loader = { maximum_concurrency = 5 } }
  }
  assert {
    condition = { for key, queue in local.queues : key => queue.name if !contains(keys(module.stage), key) } == {
      loader_files             = "works-loader-files"
      batcher_urgent           = "works-batcher-urgent"
      relation_embedder_urgent = "works-relation-embedder-urgent"
      ingestor_urgent          = "works-ingestor-urgent"
    }
    error_message = "Four stages have a second queue."
  }
  assert {
    condition     = { for key, queue in local.queues : key => queue.name } == local.queue_names
    error_message = "The functions must be given the queues that are made."
  }
  assert {
    condition     = keys(output.fonds.queues) == keys(local.queue_names) && keys(output.fonds.dead_letter_queues) == keys(module.stage)
    error_message = "The output names every queue, and one dead-letter queue for each stage."
  }
  assert {
    condition     = local.second_queues.loader.maximum_concurrency == 5 && local.second_queues.loader.batch_size == 1
    error_message = "Files load one to an invocation, as many at once as the loader's setting allows."
  }
  assert {
    condition = { for stage, names in local.environment : stage => [for name in keys(names) : name if can(regex("_(URGENT|FILES)$", name))] } == {
      loader            = ["FONDS_QUEUE_LOADER_FILES"]
      matcher           = ["FONDS_QUEUE_BATCHER_URGENT"]
      batcher           = ["FONDS_QUEUE_BATCHER_URGENT", "FONDS_QUEUE_RELATION_EMBEDDER_URGENT"]
      relation_embedder = ["FONDS_QUEUE_INGESTOR_URGENT", "FONDS_QUEUE_RELATION_EMBEDDER_URGENT"]
      ingestor          = ["FONDS_QUEUE_INGESTOR_URGENT"]
      housekeeper       = []
    }
    error_message = "A function that has a stage's first queue must have its second."
  }
  assert {
    condition = alltrue([for key in values(local.second_queue_keys) : (
      [for statement in local.statements.operator : statement.Action if contains(statement.Resource, local.queue_arns[key])] == [["sqs:GetQueueAttributes"]]
    )])
    error_message = "The operator reads the second queues' lengths, and does not send to them."
  }
  assert {
    condition     = alltrue([for name in values(local.queue_names) : strcontains(aws_cloudwatch_dashboard.pipeline.dashboard_body, jsonencode(name))])
    error_message = "The dashboard must show every queue."
  }
}

run "pointers_to_takedowns_and_marks_of_loads" {
  command = plan
  assert {
    condition = {
      for folder in ["urgent", "loads"] : folder => flatten([for holder, statements in local.statements : [
        for statement in statements : "${holder} ${statement.Action[0]}" if contains(statement.Resource, "${local.state_bucket_arn}/${folder}/*")
      ]])
      } == {
      urgent = ["loader s3:PutObject", "matcher s3:DeleteObject", "operator s3:PutObject"]
      loads  = ["housekeeper s3:DeleteObject", "operator s3:DeleteObject", "operator s3:GetObject", "operator s3:PutObject"]
    }
    error_message = "These folders are granted to the wrong roles."
  }
}

run "the_loader_forces_ids_only_if_asked" {
  command = plan
  variables {
    force_ids = true
  }
  assert {
    condition     = local.environment.loader.FONDS_FORCE_IDS == "true"
    error_message = "The loader must be told to force ids."
  }
}

run "input_versions_outlast_a_notification" {
  command = plan
  assert {
    condition     = local.input_version_days == 10
    error_message = "A notification can wait two days three times, and four as a dead letter."
  }
}

run "input_versions_are_kept_longer_if_asked" {
  command = plan
  variables {
    old_version_days = 30
  }
  assert {
    condition     = local.input_version_days == 30
    error_message = "old_version_days applies to the input bucket too."
  }
}

run "a_setting_replaces_only_itself" {
  command = plan
  variables {
    stages = { ingestor = { maximum_concurrency = 8 } }
  }
  assert {
    condition     = local.settings.ingestor.maximum_concurrency == 8 && local.settings.ingestor.memory_mb == 1536
    error_message = "The other settings must keep their defaults."
  }
}

run "the_longest_outage_fits_sqs" {
  command = plan
  variables {
    outage_hours     = 72
    queue_days       = 7
    dead_letter_days = 14
    journal_days     = 22
  }
  assert {
    condition     = local.max_receive_count == 873
    error_message = "72 hours is 9 retries in 511 s, 863 more of 300 s, and the first receive."
  }
}

run "only_the_ingestor_and_operators_read_the_secret" {
  command = plan
  variables {
    index_secret_arn = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:search-AbCdEf"
  }
  assert {
    condition     = [for holder, policy in local.access_policies : holder if strcontains(policy, var.index_secret_arn)] == ["ingestor", "operator"]
    error_message = "The secret is granted to the wrong roles."
  }
}

run "a_customer_key_serves_everything" {
  command = plan
  variables {
    kms_key         = { arn = "arn:aws:kms:eu-west-1:111122223333:key/1234" }
    publish_changes = true
  }
  assert {
    condition     = length(aws_kms_key.topics) == 0 && aws_sns_topic.journal.kms_master_key_id == var.kms_key.arn && aws_sns_topic.changes[0].kms_master_key_id == var.kms_key.arn
    error_message = "The topics must use the customer's key."
  }
  assert {
    condition     = alltrue([for policy in local.access_policies : strcontains(policy, var.kms_key.arn)])
    error_message = "Every role needs the key."
  }
  assert {
    condition     = alltrue([for statement in flatten(values(local.statements)) : can(statement.Condition.StringEquals["kms:ViaService"]) if contains(statement.Action, "kms:Decrypt")])
    error_message = "No role may use a key directly."
  }
}

run "an_existing_bucket_is_left_alone" {
  command = plan
  variables {
    existing_input_bucket = { name = "exports" }
  }
  assert {
    condition     = length(module.input_bucket) == 0 && length(aws_s3_bucket_notification.input) == 0
    error_message = "Setting a bucket's notifications would replace its owner's."
  }
  assert {
    condition     = strcontains(local.access_policies.loader, "arn:aws:s3:::exports/input/*") && local.queue_senders.loader[0].source_arn == "arn:aws:s3:::exports"
    error_message = "The loader must be able to hear from the bucket and read it."
  }
}

run "a_shadow_takes_only_the_journal" {
  command = plan
  variables {
    shadow_of = {
      name              = "primary"
      bucket            = "primary-state"
      journal_topic_arn = "arn:aws:sns:eu-west-1:111122223333:primary-journal"
      journal_days      = 7
      index_url         = "https://search.example.org/primary"
    }
    publish_changes = true
    input_topics    = { library = "arn:aws:sns:eu-west-1:111122223333:library" }
  }
  assert {
    condition     = [for subscription in aws_sns_topic_subscription.input : subscription.topic_arn] == [var.shadow_of.journal_topic_arn] && length(module.input_bucket) == 0
    error_message = "A shadow has no input of its own."
  }
  assert {
    condition     = output.changes_topic_arn == null
    error_message = "A shadow publishes nothing."
  }
  assert {
    condition     = local.environment.loader.FONDS_SHADOW == "true"
    error_message = "The loader would reject the primary's journal."
  }
  assert {
    condition     = [for statement in flatten(values(local.statements)) : statement.Action if contains(statement.Resource, "arn:aws:s3:::primary-state/journal/*")] == [["s3:GetObject", "s3:GetObjectVersion"]]
    error_message = "One role may read the primary's journal, and none may write it."
  }
}

run "refuses_a_name_unfit_for_buckets" {
  command = plan
  variables {
    name = "My_Works"
  }
  expect_failures = [var.name]
}

run "refuses_both_zips_and_images" {
  command = plan
  variables {
    package_dir = "dist"
  }
  expect_failures = [var.package_dir]
}

run "refuses_an_unknown_architecture" {
  command = plan
  variables {
    architecture = "aarch64"
  }
  expect_failures = [var.architecture]
}

run "refuses_an_unknown_stage" {
  command = plan
  variables {
    stages = { merger = { memory_mb = 512 } }
  }
  expect_failures = [var.stages]
}

run "refuses_a_prefix_that_is_no_folder" {
  command = plan
  variables {
    input_prefix = "input"
  }
  expect_failures = [var.input_prefix]
}

run "refuses_a_fifo_input_topic" {
  command = plan
  variables {
    input_topics = { library = "arn:aws:sns:eu-west-1:111122223333:library.fifo" }
  }
  expect_failures = [var.input_topics]
}

run "refuses_credentials_in_the_index_url" {
  command = plan
  variables {
    index_url = "https://fonds:password@search.example.org/works"
  }
  expect_failures = [var.index_url]
}

run "refuses_an_index_url_without_an_index" {
  command = plan
  variables {
    index_url = "https://search.example.org"
  }
  expect_failures = [var.index_url]
}

run "refuses_credentials_in_the_fetch_url" {
  command = plan
  variables {
    fetch_from = "https://fonds:password@search.example.org/records"
  }
  expect_failures = [var.fetch_from]
}

run "refuses_a_secret_over_plain_http" {
  command = plan
  variables {
    index_url        = "http://search.example.org/works"
    index_secret_arn = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:search-AbCdEf"
  }
  expect_failures = [var.index_secret_arn]
}

run "refuses_a_secret_that_is_no_arn" {
  command = plan
  variables {
    index_secret_arn = "search"
  }
  expect_failures = [var.index_secret_arn]
}

run "refuses_a_fetch_secret_without_an_index" {
  command = plan
  variables {
    fetch_secret_arn = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:search-AbCdEf"
  }
  expect_failures = [var.fetch_secret_arn]
}

run "refuses_an_outage_beyond_the_receive_count" {
  command = plan
  variables {
    outage_hours = 100
  }
  expect_failures = [var.outage_hours]
}

run "refuses_retries_that_outlast_the_queue" {
  command = plan
  variables {
    outage_hours = 24
  }
  expect_failures = [var.queue_days]
}

run "refuses_dead_letters_that_expire_on_arrival" {
  command = plan
  variables {
    dead_letter_days = 2
  }
  expect_failures = [var.dead_letter_days]
}

run "refuses_messages_that_outlive_their_payloads" {
  command = plan
  variables {
    journal_days = 6
  }
  expect_failures = [var.journal_days]
}

run "refuses_a_snapshot_shorter_than_a_reader" {
  command = plan
  variables {
    snapshot_seconds = 900
  }
  expect_failures = [var.snapshot_seconds]
}

run "refuses_a_snapshot_that_expires_between_housekeepings" {
  command = plan
  variables {
    housekeeping_minutes = 45
  }
  expect_failures = [var.snapshot_seconds]
}

run "refuses_an_alarm_after_expiry" {
  command = plan
  variables {
    alarm_age_minutes = 2880
  }
  expect_failures = [var.alarm_age_minutes]
}

run "refuses_a_key_alias" {
  command = plan
  variables {
    kms_key = { arn = "arn:aws:kms:eu-west-1:111122223333:alias/works" }
  }
  expect_failures = [var.kms_key]
}

run "refuses_a_vpc_without_subnets" {
  command = plan
  variables {
    vpc = { subnet_ids = [], security_group_ids = ["sg-1"] }
  }
  expect_failures = [var.vpc]
}

run "refuses_a_shadow_on_the_primarys_index" {
  command = plan
  variables {
    shadow_of = {
      name              = "primary"
      bucket            = "primary-state"
      journal_topic_arn = "arn:aws:sns:eu-west-1:111122223333:primary-journal"
      journal_days      = 7
      index_url         = "https://search.example.org/works"
    }
  }
  expect_failures = [var.shadow_of]
}

run "refuses_a_shadow_that_outlives_the_journal" {
  command = plan
  variables {
    shadow_of = {
      name              = "primary"
      bucket            = "primary-state"
      journal_topic_arn = "arn:aws:sns:eu-west-1:111122223333:primary-journal"
      journal_days      = 4
      index_url         = "https://search.example.org/primary"
    }
  }
  expect_failures = [var.shadow_of]
}
