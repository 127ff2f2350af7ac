SOURCES = ["invoice.py"]
SETUP = """
import invoice

def items(*pairs):
    return [{"price": price, "quantity": quantity} for price, quantity in pairs]

def total(country, coupon, *pairs):
    return invoice.invoice_total({"items": items(*pairs), "country": country, "coupon": coupon})

def total_with_parts_replaced():
    invoice.subtotal = lambda items: 7000
    invoice.discount = lambda amount, coupon: 300
    invoice.shipping = lambda amount, country: 21
    return total("NL", "TENTH", (1, 1))
"""
CHECKS = [
    ("total('NL', None, (1000, 2), (33, 10))", 2808),
    ("total('NL', 'TENTH', (5200, 1))", 5175),
    ("total('DE', 'FIVER', (300, 1))", 0),
    ("total('DE', 'BOGUS', (300, 1))", ValueError),
    ("invoice.subtotal(items((33, 10), (33, 10), (100, 9)))", 1526),
    ("invoice.subtotal(items((100, 0)))", ValueError),
    ("[invoice.discount(399, coupon) for coupon in (None, 'TENTH', 'FIVER')]", [0, 39, 399]),
    ("[invoice.shipping(amount, 'NL') for amount in (0, 4999, 5000)]", [0, 495, 0]),
    ("[invoice.shipping(amount, 'DE') for amount in (0, 9999, 10000)]", [0, 1295, 495]),
    ("total_with_parts_replaced()", 6721),
]
