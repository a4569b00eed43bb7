"""Why a trial broke: causes that fit its history, confirmed by mending the state."""
