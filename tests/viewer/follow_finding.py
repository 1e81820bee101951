"""follow_finding.py PAGE: clicks the first link of the first finding, and prints where that leads."""

import pathlib
import sys

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

options = webdriver.ChromeOptions()
for flag in ("headless", "no-sandbox", "disable-gpu", "disable-background-networking", "disable-component-update"):
    options.add_argument("--" + flag)

with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
    browser.get(pathlib.Path(sys.argv[1]).resolve().as_uri())
    browser.find_element(By.CSS_SELECTOR, "article li a").click()
    print("operation:", browser.find_element(By.CSS_SELECTOR, "tr:target").text)
    print("heading:", browser.find_element(By.TAG_NAME, "h1").text)
    print("scripts:", len(browser.find_elements(By.TAG_NAME, "script")))
    print("requests:", browser.execute_script("return performance.getEntriesByType('resource').length"))
