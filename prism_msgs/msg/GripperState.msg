uint8 OPEN=0
uint8 MOVING=1
uint8 HOLDING=2
uint8 EMPTY=3
uint8 status
# Between the fingers, m.
float64 opening
