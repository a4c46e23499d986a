variable "name" {
  description = "Names the pipeline and prefixes its resources."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "name goes into bucket and role names: use 2 to 24 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "config" {
  description = "The merge configuration, as TOML text."
  type        = string
  default     = ""
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}

# Code

variable "package_dir" {
  description = "The folder that holds <stage>/bootstrap.zip for each stage."
  type        = string
  default     = null

  validation {
    condition     = (var.package_dir == null) != (var.image_uris == null)
    error_message = "Set exactly one of package_dir and image_uris."
  }
}

variable "image_uris" {
  description = "A container image for each stage, in place of the zips."
  type = object({
    loader            = string
    matcher           = string
    batcher           = string
    relation_embedder = string
    ingestor          = string
    housekeeper       = string
  })
  default = null
}

variable "architecture" {
  description = "What the code was built for: x86_64 or arm64."
  type        = string
  default     = "x86_64"

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "architecture must be x86_64 or arm64."
  }
}

# Input

variable "input_prefix" {
  description = "Files under this prefix are loaded. The first folder beneath it names their source."
  type        = string
  default     = "input/"

  validation {
    condition     = can(regex("^([A-Za-z0-9_.-]+/)*$", var.input_prefix))
    error_message = "input_prefix must be empty, or folders of letters, digits, '_', '.' and '-' that each end in '/'."
  }
}

variable "existing_input_bucket" {
  description = "A bucket of yours to read in place of a new one. You point its notifications at the loader's queue."
  type        = object({ name = string })
  default     = null
}

variable "input_topics" {
  description = "Existing SNS topics to subscribe the loader to, as label = ARN."
  type        = map(string)
  default     = {}

  validation {
    condition     = alltrue([for arn in values(var.input_topics) : can(regex("^arn:[^:]+:sns:[^:]+:[0-9]{12}:[\\w-]+$", arn))])
    error_message = "Each of input_topics must be the ARN of one standard SNS topic."
  }
}

variable "force_ids" {
  description = "Lets the loader replace a record or finding aid with an unrelated one that has its id, as `fonds load --force` does."
  type        = bool
  default     = false
}

variable "fetch_from" {
  description = "Where the loader fetches a record when a message holds only its id: s3://bucket/prefix/ or an index URL."
  type        = string
  default     = null

  validation {
    condition     = var.fetch_from == null || can(regex("^(s3://[a-z0-9.-]+/([^*?]+/)?|https?://[^@?#]+/[^@?#/]+)$", var.fetch_from))
    error_message = "fetch_from must be s3://bucket/prefix/ or an index URL without credentials; those go in fetch_secret_arn."
  }
}

variable "fetch_secret_arn" {
  description = "The Secrets Manager secret for the index in fetch_from."
  type        = string
  default     = null

  validation {
    condition     = var.fetch_secret_arn == null || can(regex(local.secret_arn_pattern, var.fetch_secret_arn))
    error_message = "fetch_secret_arn must be the full ARN of a Secrets Manager secret."
  }

  validation {
    condition     = var.fetch_secret_arn == null || can(regex(local.private_url_pattern, var.fetch_from))
    error_message = "fetch_secret_arn needs an https:// index URL in fetch_from."
  }
}

variable "shadow_of" {
  description = "Another pipeline's for_shadow output. This one then takes that one's journal as its only input, and publishes nothing."
  type = object({
    name              = string
    bucket            = string
    journal_topic_arn = string
    journal_days      = number
    index_url         = string
    kms_key_arn       = optional(string)
  })
  default = null

  validation {
    condition     = try(var.shadow_of.name != var.name && var.shadow_of.index_url != var.index_url, true)
    error_message = "A shadow needs a name and an index_url of its own."
  }

  validation {
    condition     = try(var.shadow_of.journal_days > var.dead_letter_days, true)
    error_message = "A shadow's dead letters would outlive the journal they point to: set dead_letter_days below the primary's journal_days."
  }
}

# Output

variable "index_url" {
  description = "The Elasticsearch or OpenSearch index, like https://search.example.org:9200/works."
  type        = string

  validation {
    condition     = can(regex("^https?://[^@?#]+/[a-z0-9][a-z0-9._-]*$", var.index_url))
    error_message = "index_url must end in a lower-case index name and hold no credentials; those go in index_secret_arn."
  }
}

variable "index_secret_arn" {
  description = "A Secrets Manager secret holding JSON with api_key, or with username and password."
  type        = string
  default     = null

  validation {
    condition     = var.index_secret_arn == null || can(regex(local.secret_arn_pattern, var.index_secret_arn))
    error_message = "index_secret_arn must be the full ARN of a Secrets Manager secret."
  }

  validation {
    condition     = var.index_secret_arn == null || can(regex(local.private_url_pattern, var.index_url))
    error_message = "The secret would cross the network in clear: use https:// in index_url."
  }
}

variable "publish_changes" {
  description = "Whether to make an SNS topic on which ids are published once indexed."
  type        = bool
  default     = false
}

# Capacity

variable "stages" {
  description = "Settings that replace a stage's defaults, by stage."
  type = map(object({
    batch_size           = optional(number)
    window_seconds       = optional(number)
    memory_mb            = optional(number)
    timeout_seconds      = optional(number)
    maximum_concurrency  = optional(number)
    reserved_concurrency = optional(number)
    paused               = optional(bool)
  }))
  default = {}

  validation {
    condition     = length(setsubtract(keys(var.stages), keys(local.default_settings))) == 0
    error_message = "stages names an unknown stage. Use: ${join(", ", keys(local.default_settings))}."
  }
}

# Time

variable "outage_hours" {
  description = "How long the index or S3 may be down before messages go to the dead-letter queues."
  type        = number
  default     = 6

  validation {
    condition     = var.outage_hours > 0 && var.outage_hours <= 72
    error_message = "outage_hours must be above 0 and at most 72, which keeps maxReceiveCount under the 1,000 that SQS allows."
  }
}

variable "queue_days" {
  description = "How long a message may wait on a stage's queue."
  type        = number
  default     = 2

  validation {
    # Jitter can make the retries last twice as long as the outage they are counted for.
    condition     = var.queue_days == floor(var.queue_days) && var.queue_days * 24 > 2 * var.outage_hours
    error_message = "SQS would drop a message that is still being retried: make queue_days a whole number of days longer than twice outage_hours."
  }
}

variable "dead_letter_days" {
  description = "How long a message is kept on a dead-letter queue."
  type        = number
  default     = 4

  validation {
    condition     = contains(range(1, 15), var.dead_letter_days) && var.dead_letter_days > var.queue_days
    error_message = "A dead letter's age counts from its first send: make dead_letter_days a whole number above queue_days, and at most 14."
  }
}

variable "journal_days" {
  description = "How long accepted input, message payloads, rejects and receipts are kept."
  type        = number
  default     = 7

  validation {
    condition     = var.journal_days == floor(var.journal_days) && var.journal_days > var.queue_days + var.dead_letter_days
    error_message = "Messages would outlive the objects they point to: make journal_days a whole number above queue_days plus dead_letter_days."
  }
}

variable "trail_days" {
  description = "How long trails are kept."
  type        = number
  default     = 90

  validation {
    condition     = var.trail_days == floor(var.trail_days) && var.trail_days >= 1
    error_message = "trail_days must be a whole number from 1."
  }
}

variable "erasure_days" {
  description = "Days between full compactions, which remove deleted records' content from the state."
  type        = number
  default     = 7

  validation {
    condition     = var.erasure_days == floor(var.erasure_days) && var.erasure_days >= 1
    error_message = "erasure_days must be a whole number from 1."
  }
}

variable "snapshot_seconds" {
  description = "How long a snapshot of the state stays readable."
  type        = number
  default     = 3600

  validation {
    # Its life counts from its making, and it may be the newest until the housekeeper's next run.
    condition = var.snapshot_seconds == floor(var.snapshot_seconds) && alltrue([
      for stage in local.state_readers : var.snapshot_seconds > var.housekeeping_minutes * 60 + local.settings[stage].timeout_seconds
    ])
    error_message = "A snapshot could expire under its reader: make snapshot_seconds a whole number above housekeeping_minutes plus the longest timeout of ${join(", ", local.state_readers)}."
  }
}

variable "housekeeping_minutes" {
  description = "Minutes between scheduled runs of the housekeeper."
  type        = number
  default     = 15

  validation {
    condition     = var.housekeeping_minutes == floor(var.housekeeping_minutes) && var.housekeeping_minutes >= 1 && var.housekeeping_minutes <= 1440
    error_message = "housekeeping_minutes must be a whole number from 1 to 1440."
  }
}

# Protection

# An object, so that a plan knows there is a key even when the same plan creates it.
variable "kms_key" {
  description = "A customer key for the buckets, queues, topics, logs and function settings."
  type        = object({ arn = string })
  default     = null

  validation {
    condition     = var.kms_key == null || can(regex(local.key_arn_pattern, var.kms_key.arn))
    error_message = "kms_key.arn must be a key's ARN; IAM policies cannot name a key by its alias or id."
  }
}

variable "other_kms_key_arns" {
  description = "Other customer keys that encrypt your input bucket, fetch_from or secrets."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for arn in var.other_kms_key_arns : can(regex(local.key_arn_pattern, arn))])
    error_message = "Each of other_kms_key_arns must be a key's ARN."
  }
}

variable "vpc" {
  description = "Subnets and security groups for the functions."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
  default     = null

  validation {
    condition     = try(length(var.vpc.subnet_ids) > 0 && length(var.vpc.security_group_ids) > 0, true)
    error_message = "vpc needs at least one subnet and one security group."
  }
}

variable "old_version_days" {
  description = "Above 0, versions the state bucket and keeps replaced and deleted objects this long, which delays erasure. The input bucket is always versioned, and keeps them at least this long."
  type        = number
  default     = 0

  validation {
    condition     = var.old_version_days == floor(var.old_version_days) && var.old_version_days >= 0
    error_message = "old_version_days must be a whole number from 0."
  }
}

variable "delete_records_on_destroy" {
  description = "Whether destroying the stack also empties and deletes its buckets."
  type        = bool
  default     = false
}

# Monitoring

variable "alarm_actions" {
  description = "ARNs, such as SNS topics, to notify when an alarm fires or clears."
  type        = list(string)
  default     = []
}

variable "alarm_age_minutes" {
  description = "The age of a queue's oldest message at which its alarm fires."
  type        = number
  default     = 60

  validation {
    condition     = var.alarm_age_minutes >= 1 && var.alarm_age_minutes < var.queue_days * 1440
    error_message = "The alarm must fire before messages expire: set alarm_age_minutes from 1 to less than queue_days."
  }
}

variable "log_days" {
  description = "How long logs are kept; one of the periods that CloudWatch Logs offers."
  type        = number
  default     = 30
}

variable "log_filter" {
  description = "The functions' RUST_LOG."
  type        = string
  default     = "info"
}

variable "endpoint_url" {
  description = "An emulator's URL, for the functions and the fonds command to use in place of AWS."
  type        = string
  default     = null
}
