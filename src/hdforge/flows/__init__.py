"""What each verb means for each kind of model."""
