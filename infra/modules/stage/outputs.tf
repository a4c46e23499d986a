output "queue" {
  description = "The queue that feeds the function."
  value       = { name = aws_sqs_queue.work.name, arn = aws_sqs_queue.work.arn, url = aws_sqs_queue.work.url }
}

output "second_queue" {
  description = "The other queue that feeds the function, or null."
  value       = one([for queue in aws_sqs_queue.second : { name = queue.name, arn = queue.arn, url = queue.url }])
}

output "dead_letter_queue" {
  description = "Where messages go that keep failing."
  value       = { name = aws_sqs_queue.dead_letters.name, url = aws_sqs_queue.dead_letters.url }
}

output "function" {
  description = "The function's name and its role's ARN."
  value       = { name = aws_lambda_function.this.function_name, role_arn = aws_iam_role.this.arn }
}
