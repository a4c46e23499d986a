misconfigurations:
  - id: AWS-0090
    paths: [modules/bucket/main.tf]
    statement: Versioning the state bucket would keep erased records. old_version_days turns it on.
  - id: AWS-0089
    paths: [modules/bucket/main.tf]
    statement: >-
      Access logs need a bucket of the account's choosing, and would record every block read from
      the state. Attach aws_s3_bucket_logging to the buckets in the fonds output if you want them.
  - id: AWS-0066
    paths: [modules/stage/function.tf]
    statement: >-
      The functions send no X-Ray segments, and tracing would add a grant on every resource to each
      role. Their logs and metrics cover each message and batch.
