from django.db import models


class Product(models.Model):
    name = models.CharField(max_length=100)
    stock = models.PositiveIntegerField()


class Order(models.Model):
    product = models.ForeignKey(Product, models.PROTECT)
    status = models.CharField(max_length=10, default="held")
    is_counted = models.BooleanField(default=False)


class DailySales(models.Model):
    """Nothing here is unique: that each day is written once is duetime's doing."""

    day = models.DateField()
    orders = models.PositiveIntegerField()
