from django.db import IntegrityError
from django.test import TestCase

from duetime.django import app
from duetime.testing import Simulation
from shop import orders
from shop.models import DailySales, Product


class ShopTests(TestCase):
    def setUp(self):
        self.sim = self.enterContext(Simulation(app, start="2026-03-01T12:00:00Z"))
        self.kettle = Product.objects.create(name="kettle", stock=2)

    def test_an_unpaid_order_gives_its_stock_back(self):
        paid, unpaid = orders.place(self.kettle), orders.place(self.kettle)
        self.assertTrue(orders.pay(paid))
        self.sim.advance("15m")
        self.assertFalse(orders.pay(unpaid))
        self.assertEqual(Product.objects.get().stock, 1)

    def test_an_order_that_is_refused_leaves_no_timer(self):
        with self.assertRaises(IntegrityError):
            for _ in range(3):
                orders.place(self.kettle)
        self.assertEqual(app.pending_count(), 2)

    def test_each_day_is_closed_once_through_an_outage(self):
        orders.pay(orders.place(self.kettle))
        self.sim.outage("2d")
        self.sim.advance("1d")
        days = DailySales.objects.order_by("day").values_list("day__day", "orders")
        self.assertEqual(list(days), [(1, 1), (2, 0), (3, 0)])
