"""What a view would call."""

from django.db import transaction
from django.db.models import F

from duetime.django import app
from shop.models import Order, Product
from shop.schedules import release_stock


@transaction.atomic
def place(product: Product) -> Order:
    """Raises IntegrityError if it is sold out, which takes the timer back too."""
    order = Order.objects.create(product=product)
    app.schedule_after("15m", release_stock, input={"order": order.pk}, target=f"order:{order.pk}")
    Product.objects.filter(pk=product.pk).update(stock=F("stock") - 1)
    return order


@transaction.atomic
def pay(order: Order) -> bool:
    """False if the hold has run out. A timer that a runner has claimed cannot be cancelled."""
    if is_held := bool(app.cancel_target(f"order:{order.pk}")):
        Order.objects.filter(pk=order.pk).update(status="paid")
    return is_held
