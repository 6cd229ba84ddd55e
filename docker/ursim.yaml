cell:
  left: {address: 127.0.0.3}
  right: {address: 127.0.0.4}
