"""The extension points, and the plugins of one configuration behind them."""
