locals {
  makes_input_bucket = !local.is_shadow && var.existing_input_bucket == null

  input_bucket = (
    local.is_shadow ? var.shadow_of.bucket :
    local.makes_input_bucket ? module.input_bucket[0].name : var.existing_input_bucket.name
  )
  input_prefix = local.is_shadow ? "journal/" : var.input_prefix
  input_topics = local.is_shadow ? tomap({ primary = var.shadow_of.journal_topic_arn }) : var.input_topics

  # The loader reads the version that was notified. A notification can wait on its first queue,
  # then on the second and as a dead letter, and after a redrive on both queues again.
  notification_days  = 3 * var.queue_days + var.dead_letter_days
  input_version_days = max(var.old_version_days, local.notification_days)

  input_bucket_senders = local.is_shadow ? [] : [
    { service = "s3", source_arn = "arn:${local.partition}:s3:::${local.input_bucket}" },
  ]
  input_topic_senders = [for arn in values(local.input_topics) : { service = "sns", source_arn = arn }]
}

module "input_bucket" {
  source = "./modules/bucket"
  count  = local.makes_input_bucket ? 1 : 0

  name             = "${var.name}-input-${local.account}-${local.region}"
  old_version_days = local.input_version_days
  kms_key_arn      = local.kms_key_arn
  force_destroy    = var.delete_records_on_destroy
  tags             = var.tags
}

resource "aws_s3_bucket_notification" "input" {
  count  = local.makes_input_bucket ? 1 : 0
  bucket = local.input_bucket

  queue {
    id            = "load"
    queue_arn     = module.stage["loader"].queue.arn
    events        = ["s3:ObjectCreated:*"]
    filter_prefix = local.input_prefix
  }

  # Versioning comes first, so that every notification names a version.
  depends_on = [module.input_bucket]
}

resource "aws_sns_topic_subscription" "input" {
  for_each = local.input_topics

  topic_arn = each.value
  protocol  = "sqs"
  endpoint  = module.stage["loader"].queue.arn

  # Raw delivery discards messages that have more than ten attributes.
  raw_message_delivery = false
}
