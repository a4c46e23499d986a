variable "name" {
  description = "The function's name."
  type        = string
}

variable "role_name" {
  description = "The role's name, which must be unique across regions."
  type        = string
}

variable "metrics" {
  description = "The dimensions of the metrics that the function emits."
  type        = object({ Pipeline = string, Stage = string })
}

variable "code" {
  description = "A cargo-lambda zip or a container image."
  type        = object({ architecture = string, zip = optional(string), image_uri = optional(string) })

  validation {
    condition     = var.code.zip == null ? true : fileexists(var.code.zip)
    error_message = "The zip for ${var.name} is missing: run `make package`, or correct package_dir."
  }
}

variable "settings" {
  description = "How the function is sized and fed."
  type = object({
    batch_size           = number
    window_seconds       = number
    memory_mb            = number
    timeout_seconds      = number
    maximum_concurrency  = optional(number)
    reserved_concurrency = optional(number)
    paused               = optional(bool, false)
  })

  validation {
    condition     = var.settings.batch_size >= 1 && var.settings.batch_size <= (local.fifo ? 10 : 10000)
    error_message = "${var.name}: batch_size must be from 1 to ${local.fifo ? 10 : 10000}."
  }

  validation {
    condition     = var.settings.window_seconds >= 0 && var.settings.window_seconds <= (local.fifo ? 0 : 300)
    error_message = "${var.name}: window_seconds must be ${local.fifo ? "0 on a FIFO queue" : "from 0 to 300"}."
  }

  validation {
    condition     = local.fifo || var.settings.batch_size <= 10 || var.settings.window_seconds >= 1
    error_message = "${var.name}: a batch_size above 10 needs window_seconds of at least 1."
  }

  validation {
    condition     = var.settings.memory_mb >= 128 && var.settings.memory_mb <= 10240
    error_message = "${var.name}: memory_mb must be from 128 to 10240."
  }

  validation {
    condition     = var.settings.timeout_seconds >= 60 && var.settings.timeout_seconds <= 900
    error_message = "${var.name}: timeout_seconds must be from 60 to 900, to leave time for handing on unfinished work."
  }

  validation {
    condition     = var.settings.maximum_concurrency == null ? true : !local.fifo && var.settings.maximum_concurrency >= 2 && var.settings.maximum_concurrency <= 1000
    error_message = "${var.name}: maximum_concurrency must be ${local.fifo ? "unset, as this stage runs one at a time" : "from 2 to 1000"}."
  }

  validation {
    condition     = var.settings.reserved_concurrency == null ? true : var.settings.reserved_concurrency >= coalesce(var.settings.maximum_concurrency, 1) + local.second_concurrency
    error_message = "${var.name}: throttling would send healthy messages to the dead-letter queue; raise reserved_concurrency to ${coalesce(var.settings.maximum_concurrency, 1) + local.second_concurrency} or more, which is what its queues can use together. To stop the stage, set paused."
  }
}

variable "environment" {
  description = "The function's environment variables."
  type        = map(string)
}

variable "access_policy" {
  description = "An IAM policy, as JSON, for what the function uses besides its own queues and log."
  type        = string
}

variable "reaches_itself" {
  description = "Whether messages that the function sends can lead back to it."
  type        = bool
}

variable "queue" {
  description = "The queue and its dead-letter queue. ARNs that end in .fifo make them FIFO."
  type = object({
    arn               = string
    dead_letter_arn   = string
    days              = number
    dead_letter_days  = number
    max_receive_count = number
  })
}

variable "second_queue" {
  description = "Another standard queue for the same function, named as the first with the suffix, or null."
  type = object({
    suffix              = string
    batch_size          = number
    maximum_concurrency = number
    urgent              = bool
  })
  default = null
}

variable "queue_senders" {
  description = "AWS services that may send to the first queue, each on behalf of one resource."
  type        = list(object({ service = string, source_arn = string }))
}

variable "kms_key_arn" {
  description = "A customer key, or null for each service's own."
  type        = string
}

variable "vpc" {
  description = "Where the function runs, or null for outside any VPC."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
}

variable "log_days" {
  description = "How long logs are kept."
  type        = number
}

variable "alarm_actions" {
  description = "ARNs to notify when an alarm fires or clears."
  type        = list(string)
}

variable "alarm_age_minutes" {
  description = "The age of the oldest message at which an alarm fires."
  type        = number
}

variable "tags" {
  description = "Tags for every resource."
  type        = map(string)
}
