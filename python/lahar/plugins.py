"""What a scheduler plugin of your own is made of. The manual's page on extending the scheduler walks through one."""

from lahar_scheduler.framework.public import Admit, Filter, Gang, Limit, Node, Order, Pod, Protect, Quota, Score

__all__ = ["Admit", "Filter", "Gang", "Limit", "Node", "Order", "Pod", "Protect", "Quota", "Score"]
