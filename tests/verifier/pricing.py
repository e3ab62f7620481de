"""What the price and adjust stages work with, and what they leave behind."""

from dataclasses import dataclass

from .calls import Calls
from .facts import Drivers
from .findings import Findings
from .lines import Charges
from .month import Month


@dataclass
class Pricing:
    month: Month
    calls: Calls
    stated_drivers: Drivers
    charges: Charges
    findings: Findings
