# The site's test in a browser.

.PHONY: test-browser

test-browser: tools stack-binaries ## Walk the site in headless Chromium; needs chromium and chromedriver
	local/with-servers pytest tests/browser $(PYTEST_ARGS)
