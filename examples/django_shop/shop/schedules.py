from datetime import timedelta

from django.conf import settings
from django.db.models import F

from duetime import Fire, Retry
from duetime.django import app
from shop.models import DailySales, Order, Product


@app.use_case(retry=Retry(max_attempts=5))
def release_stock(fire: Fire, order: int) -> None:
    # Giving the item back twice would be wrong, so it commits with the timer's completion.
    with fire.transaction():
        Order.objects.filter(pk=order).update(status="expired")
        Product.objects.filter(order=order).update(stock=F("stock") + 1)


@app.schedule("every day at 00:05", tz=settings.TIME_ZONE, on_misfire="run_all", keep_result=True)
def close_the_day(fire: Fire) -> int:
    with fire.transaction():
        orders = Order.objects.filter(status="paid", is_counted=False).update(is_counted=True)
        DailySales.objects.create(day=fire.local.date() - timedelta(days=1), orders=orders)
    return orders
