locals {
  # Derived from the name, so that the first plan already shows every policy in full.
  state_bucket     = "${var.name}-state-${local.account}-${local.region}"
  state_bucket_arn = "arn:${local.partition}:s3:::${local.state_bucket}"

  # The housekeeper expires these, and the matcher clears urgent/. The lifecycle rules only catch
  # what they miss.
  expiry_days = {
    "journal/"  = var.journal_days
    "payloads/" = var.journal_days
    "rejects/"  = var.journal_days
    "receipts/" = var.journal_days
    "loads/"    = var.journal_days
    "urgent/"   = var.journal_days
    "editions/" = var.journal_days
    "trails/"   = var.trail_days
  }
  backstop_days = 7
}

module "state_bucket" {
  source = "./modules/bucket"

  name             = local.state_bucket
  expiry_days      = { for prefix, days in local.expiry_days : prefix => days + local.backstop_days }
  old_version_days = var.old_version_days
  kms_key_arn      = local.kms_key_arn
  force_destroy    = var.delete_records_on_destroy
  tags             = var.tags
}

# The key changes with the content, so a new configuration restarts the functions that read it.
resource "aws_s3_object" "config" {
  bucket       = module.state_bucket.name
  key          = "config/${substr(sha256(var.config), 0, 16)}.toml"
  content      = var.config
  content_type = "application/toml"

  lifecycle {
    create_before_destroy = true
  }
}
