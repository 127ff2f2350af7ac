def invoice_total(order):
    total = 0
    for item in order["items"]:
        if item["quantity"] < 1:
            raise ValueError("quantity must be positive")
        if item["quantity"] >= 10:
            total += item["price"] * item["quantity"] * 95 // 100
        else:
            total += item["price"] * item["quantity"]
    coupon = order.get("coupon")
    if coupon is not None:
        if coupon == "TENTH":
            total -= total // 10
        elif coupon == "FIVER":
            if total > 500:
                total -= 500
            else:
                total = 0
        else:
            raise ValueError("unknown coupon")
    if total > 0:
        if order["country"] == "NL":
            if total < 5000:
                total += 495
        elif total < 10000:
            total += 1295
        else:
            total += 495
    return total
