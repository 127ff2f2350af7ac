FROM runyard-sandbox:latest
COPY authorities.pem /etc/ssl/authorities.pem
ENV SSL_CERT_FILE=/etc/ssl/authorities.pem PIP_CERT=/etc/ssl/authorities.pem
