def subtotal(items):
    if any(item["quantity"] < 1 for item in items):
        raise ValueError("quantity must be positive")
    return sum(i["price"] * i["quantity"] * (95 if i["quantity"] >= 10 else 100) // 100 for i in items)


def discount(amount, coupon):
    offers = {None: 0, "TENTH": amount // 10, "FIVER": min(amount, 500)}
    if coupon not in offers:
        raise ValueError("unknown coupon")
    return offers[coupon]


def shipping(amount, country):
    if amount <= 0:
        return 0
    if country == "NL":
        return 495 if amount < 5000 else 0
    return 1295 if amount < 10000 else 495


def invoice_total(order):
    amount = subtotal(order["items"])
    amount -= discount(amount, order.get("coupon"))
    return amount + shipping(amount, order.get("country"))
