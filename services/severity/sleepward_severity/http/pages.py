"""Its routes have moved to the review package."""

from fastapi import APIRouter

router = APIRouter()
