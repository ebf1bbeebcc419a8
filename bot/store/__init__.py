"""The bot's tables. They hold ids and states; what people wrote lives in memory."""
